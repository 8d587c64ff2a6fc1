#include "hook/rails.h"

#include "hook/hardware.h"
#include "hook/route.h"

/* A port with a quarter of the speed is a management port. A port that is down reports no true
 * speed. */
static bool same_fabric(const pb_rdma_port *a, const pb_rdma_port *b)
{
    bool far_apart = a->active && b->active &&
                     PB_MAX(a->gbps, b->gbps) >= 4 * PB_MIN(a->gbps, b->gbps) && a->gbps && b->gbps;
    return a->nic == b->nic && pb_equal(a->link, b->link) && !far_apart;
}

/* RoCE also works between link-local addresses. So a missing routable address is a fault only if
 * other ports of the same fabric have one. */
const char *pb_rail_fault(const pb_rdma_ports *ports, const pb_rdma_port *port)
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
        if (pb_rail_fault(ports, port) || (best && same_fabric(port, best)))
            continue;
        double total = 0;
        PB_EACH (other, *ports)
            total += same_fabric(port, other) && !pb_rail_fault(ports, other) ? other->gbps + 1 : 0;
        if (total > most) {
            most = total;
            best = port;
        }
    }
    return best;
}

typedef struct {
    pb_node *node;
    const pb_rdma_ports *ports;
    const char **reasons;
    size_t gpus;
} rail_selection;

static bool is_in_use(const rail_selection *self, const pb_rdma_port *port)
{
    return !self->reasons[port - self->ports->items] && !pb_rail_fault(self->ports, port);
}

static size_t count_in_use(const rail_selection *self, double least_gbps)
{
    size_t count = 0;
    PB_EACH (port, *self->ports)
        count += is_in_use(self, port) && port->gbps >= least_gbps;
    return count;
}

/* Nodes are built with the same number of rails for each GPU, or of GPUs for each rail. */
static bool is_usual_count(const rail_selection *self, size_t rails)
{
    return rails &&
           (self->gpus ? !(rails % self->gpus) || !(self->gpus % rails) : !(rails & (rails - 1)));
}

static bool is_beside_a_gpu(const pb_cards *cards, const pb_rdma_port *port)
{
    PB_EACH (card, *cards)
        if (pb_pci_share_a_switch(&card->pci, &port->pci))
            return true;
    return false;
}

static bool has_port_on_its_switch(const rail_selection *self, const pb_card *card)
{
    PB_EACH (port, *self->ports)
        if (!self->reasons[port - self->ports->items] &&
            pb_pci_share_a_switch(&card->pci, &port->pci))
            return true;
    return false;
}

/* A badly degraded rail looks like a management port. It still counts as a rail if the set of rails
 * is incomplete without it. */
static void restore_degraded_rails(rail_selection *self, const pb_cards *cards,
                                   const pb_rdma_port *fabric)
{
    size_t count = count_in_use(self, 0), alike = 0;
    PB_EACH (port, *self->ports)
        alike += port->active && port->nic == fabric->nic && pb_equal(port->link, fabric->link);
    bool completes_the_set =
        self->gpus && !is_usual_count(self, count) && is_usual_count(self, alike);
    PB_EACH (port, *self->ports) {
        bool is_missed = completes_the_set;
        PB_EACH (card, *cards)
            is_missed |= !is_usual_count(self, count) &&
                         pb_pci_share_a_switch(&card->pci, &port->pci) &&
                         !has_port_on_its_switch(self, card);
        if (is_missed && port->nic == fabric->nic && pb_equal(port->link, fabric->link))
            self->reasons[port - self->ports->items] = NULL;
    }
}

/* Where each GPU has a port on its own PCIe switch, those are the rails. */
static void exclude_distant(rail_selection *self, const pb_cards *cards)
{
    PB_EACH (card, *cards)
        if (!has_port_on_its_switch(self, card))
            return;
    PB_EACH (port, *self->ports)
        if (cards->count && !self->reasons[port - self->ports->items] &&
            !is_beside_a_gpu(cards, port))
            self->reasons[port - self->ports->items] = "on no GPU's PCIe switch";
}

static void exclude_management(rail_selection *self, double fastest)
{
    size_t count = count_in_use(self, 0);
    const char *interface = count > 1 ? pb_route_by_default(self->node) : NULL;
    bool one_too_many = !is_usual_count(self, count) && is_usual_count(self, count - 1);
    PB_EACH (port, *self->ports)
        if (interface && is_in_use(self, port) && (one_too_many || port->gbps < fastest) &&
            pb_rdma_port_carries(self->node->options->sysroot, port, interface))
            self->reasons[port - self->ports->items] =
                pb_node_text(self->node, "it is %s, which has the default route", interface);
}

/* A slower port is a storage port if the other ports are a complete set of rails. Otherwise it is a
 * degraded rail. */
static void exclude_storage(rail_selection *self, double fastest)
{
    size_t fast = count_in_use(self, fastest), count = count_in_use(self, 0);
    bool one_for_each = self->gpus > 1 && fast >= self->gpus && is_usual_count(self, fast);
    bool full_set =
        fast > count - fast && is_usual_count(self, fast) && !is_usual_count(self, count);
    PB_EACH (port, *self->ports) {
        bool lost_lanes = port->lanes == 1 || port->lanes == 2;
        if (is_in_use(self, port) && port->gbps < fastest &&
            (one_for_each || (full_set && !lost_lanes)))
            self->reasons[port - self->ports->items] = pb_node_text(
                self->node, "%g Gb/s beside %zu ports of %g Gb/s", port->gbps, fast, fastest);
    }
}

static void exclude_unplugged(rail_selection *self)
{
    size_t count = count_in_use(self, 0);
    PB_EACH (port, *self->ports) {
        if (!pb_equal(port->state, "DOWN"))
            continue;
        bool is_second = false;
        PB_EACH (other, *self->ports)
            is_second |= other->active && (pb_equal(other->device, port->device) ||
                                           pb_pci_share_a_card(&other->pci, &port->pci));
        if ((self->gpus && count >= self->gpus && is_usual_count(self, count)) ||
            (is_second && is_usual_count(self, count)))
            self->reasons[port - self->ports->items] = "spare";
    }
}

const char **pb_rails_choose(pb_node *node, const pb_rdma_ports *ports)
{
    const pb_cards *cards = &pb_node_hardware(node)->cards;
    rail_selection self = {node, ports,
                           pb_pool_own(node->pool, pb_alloc((ports->count + 1) * sizeof(char *))),
                           cards->count};
    const pb_rdma_port *fabric = port_of_fastest_fabric(ports);
    PB_EACH (port, *ports)
        if (!fabric || !same_fabric(port, fabric))
            self.reasons[port - ports->items] =
                pb_node_text(node, "%s %s at %g Gb/s", port->nic, port->link, port->gbps);
    if (fabric)
        restore_degraded_rails(&self, cards, fabric);
    exclude_distant(&self, cards);
    double fastest = 0;
    PB_EACH (port, *ports)
        fastest = is_in_use(&self, port) ? PB_MAX(fastest, port->gbps) : fastest;
    exclude_management(&self, fastest);
    exclude_storage(&self, fastest);
    exclude_unplugged(&self);
    return self.reasons;
}
