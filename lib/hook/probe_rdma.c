/* rdma.*: the ports that the job is to use, and their GID index. */
#include "hook/facts.h"
#include "hook/ledger.h"
#include "hook/name_filter.h"
#include "hook/rdma_ports.h"

/* A port of a quarter of the speed is a management port. One that is down has no true speed. */
static bool same_fabric(const pb_rdma_port *a, const pb_rdma_port *b)
{
    bool far_apart = a->active && b->active &&
                     PB_MAX(a->gbps, b->gbps) >= 4 * PB_MIN(a->gbps, b->gbps) && a->gbps && b->gbps;
    return a->nic == b->nic && pb_equal(a->link, b->link) && !far_apart;
}

/* Why nothing can go through a port, or NULL. RoCE also works between link-local addresses, so the
 * want of a routable one counts only where others of its fabric have it. */
static const char *fault_of(const pb_rdma_ports *ports, const pb_rdma_port *port)
{
    if (!port->active)
        return port->state;
    if (!port->reachable)
        return "no access to its device file";
    PB_EACH (other, *ports)
        if (port->gid < 0 && other->gid >= 0 && same_fabric(port, other))
            return "no IP address";
    return NULL;
}

/* NCCL cannot mix link layers or vendors, and the others are for storage and management. */
static const pb_rdma_port *port_of_fastest_fabric(const pb_rdma_ports *ports)
{
    const pb_rdma_port *best = NULL;
    double most = 0;
    PB_EACH (port, *ports) {
        if (fault_of(ports, port) || (best && same_fabric(port, best)))
            continue;
        double total = 0;
        PB_EACH (other, *ports)
            total += same_fabric(port, other) && !fault_of(ports, other) ? other->gbps + 1 : 0;
        if (total > most) {
            most = total;
            best = port;
        }
    }
    return best;
}

static void describe(json_t *facts, const pb_rdma_ports *chosen)
{
    pb_fact_set(facts, "count", "%zu", chosen->count);
    if (!chosen->count)
        return;
    const pb_rdma_port *first = &chosen->items[0];
    PB_AUTO(pb_buffer) list = {0};
    double fastest = 0;
    bool agree = true;
    PB_EACH (port, *chosen) {
        pb_buffer_printf(&list, "%s%s:%ld", port == first ? "=" : ",", port->device, port->number);
        fastest = PB_MAX(fastest, port->gbps);
        agree &= port->gid == first->gid;
    }
    PB_EACH (port, *chosen) {
        if (port->gbps < fastest)
            pb_fact_add(facts, "slow", "%s:%ld (%g Gb/s)", port->device, port->number, port->gbps);
        if (!agree && port->gid >= 0)
            pb_fact_add(facts, "gid_conflict", "%s:%ld has %d", port->device, port->number,
                        port->gid);
    }
    pb_fact_set(facts, "hca", "%s", list.data);
    pb_fact_set(facts, "nic", "%s", first->nic);
    pb_fact_set(facts, "link", "%s", first->link);
    pb_fact_set(facts, "gbps", "%g", fastest);
    if (agree && first->gid >= 0)
        pb_fact_set(facts, "gid_index", "%d", first->gid);
}

static int gather(pb_node *node, json_t *facts)
{
    PB_AUTO(pb_rdma_ports) ports = {0};
    PB_AUTO(pb_rdma_ports) chosen = {0};
    pb_rdma_ports_list(node->options->sysroot, &ports);
    const char *filter = pb_getenv("NCCL_IB_HCA");
    const pb_rdma_port *fabric = port_of_fastest_fabric(&ports);
    size_t locked_out = 0;
    PB_EACH (port, ports) {
        const char *fault = fault_of(&ports, port);
        bool wanted = filter ? pb_name_filter_takes(filter, port->device, port->number)
                             : fabric && same_fabric(port, fabric);
        locked_out += port->active && !port->reachable;
        if (wanted && !fault) {
            PB_PUSH(chosen, *port);
            continue;
        }
        pb_fact_add(facts, "left_out", "%s:%ld (%s)", port->device, port->number,
                    fault
                        ?: filter ? "not in NCCL_IB_HCA"
                                  : pb_node_text(node, "%s %s at %g Gb/s", port->nic, port->link,
                                                 port->gbps));
        if (wanted)
            pb_fact_add(facts, "broken", "%s:%ld (%s)", port->device, port->number, fault);
    }
    pb_fact_set(facts, "installed", "%zu", ports.count);
    pb_fact_set(facts, "locked_out", "%zu", locked_out);
    describe(facts, &chosen);
    return 0;
}

const pb_probe pb_rdma_probe = {
    "rdma",
    "installed locked_out count hca nic link gbps gid_index gid_conflict slow broken left_out",
    "NCCL_IB_HCA", gather};
