/* rdma.*: the ports that the job is to use, and their GID index. */
#include "comm/src/device_filter.h"
#include "hook/facts.h"
#include "hook/hardware.h"
#include "hook/nccl.h"
#include "hook/rails.h"

static void describe(json_t *facts, const pb_rdma_ports *chosen)
{
    pb_fact_set(facts, "count", "%zu", chosen->count);
    if (!chosen->count)
        return;
    const pb_rdma_port *first = &chosen->items[0];
    PB_AUTO(pb_buffer) list = {0};
    double fastest = 0;
    bool agree = true, any_ipv4 = false;
    PB_EACH (port, *chosen) {
        pb_buffer_printf(&list, "%s%s:%ld", port == first ? "=" : ",", port->device, port->number);
        fastest = PB_MAX(fastest, port->gbps);
        any_ipv4 |= port->gid_is_ipv4;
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
    if (first->gid >= 0)
        pb_fact_set(facts, "gid_family", "%s", any_ipv4 ? "AF_INET" : "AF_INET6");
    if (agree && first->gid >= 0)
        pb_fact_set(facts, "gid_index", "%d", first->gid);
}

static int gather(pb_node *node, json_t *facts)
{
    const pb_rdma_ports *ports = &pb_node_hardware(node)->ports;
    PB_AUTO(pb_rdma_ports) chosen = {0};
    const char *filter = pb_nccl_setting(node, "NCCL_IB_HCA");
    const char **reasons = filter ? NULL : pb_rails_choose(node, ports);
    size_t locked_out = 0;
    PB_EACH (port, *ports) {
        const char *fault = pb_rail_fault(ports, port);
        const char *unwanted = !filter ? reasons[port - ports->items]
                               : comm_filter_selects(filter, port->device, port->number)
                                   ? NULL
                                   : "not in NCCL_IB_HCA";
        locked_out += port->active && !port->reachable;
        if (!unwanted && !fault) {
            PB_PUSH(chosen, *port);
            continue;
        }
        pb_fact_add(facts, "left_out", "%s:%ld (%s)", port->device, port->number,
                    fault ?: unwanted);
        if (!unwanted)
            pb_fact_add(facts, "broken", "%s:%ld (%s)", port->device, port->number, fault);
    }
    pb_fact_set(facts, "installed", "%zu", ports->count);
    pb_fact_set(facts, "locked_out", "%zu", locked_out);
    describe(facts, &chosen);
    return 0;
}

const pb_probe pb_rdma_probe = {"rdma",
                                "installed locked_out count hca nic link gbps gid_index gid_family "
                                "gid_conflict slow broken left_out",
                                "NCCL_IB_HCA", gather};
