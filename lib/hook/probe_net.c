/* net.*: the network interface for the ranks' rendezvous. */
#include "comm/src/device_filter.h"
#include "hook/facts.h"
#include "hook/nccl.h"
#include "hook/route.h"

static bool names_loopback(const char *host)
{
    return pb_equal(host, "localhost") || pb_after(host, "127.") || pb_equal(host, "::1");
}

static bool is_loopback(const char *interface)
{
    return pb_equal(interface, "lo") || (interface && pb_after(interface, "lo:"));
}

static int find_route(pb_node *node, json_t *facts, bool several, const char **interface)
{
    const char *master, *peer;
    long node_rank;
    PB_TRY(pb_fact(node, "launch.master", &master));
    PB_TRY(pb_fact(node, "launch.peer", &peer));
    PB_TRY(pb_fact_number(node, "launch.node_rank", &node_rank));
    if (!*master)
        return 0;
    bool resolved;
    *interface = pb_route_to(node, master, &resolved);
    pb_fact_set(facts, "why", "it leads to the master, %s", master);
    if (!resolved) {
        pb_fact_set(facts, "fault", "the master's name, %s, does not resolve", master);
    } else if (!*interface) {
        pb_fact_set(facts, "fault", "there is no route to the master, %s", master);
        return 0;
    } else if (!is_loopback(*interface) || !several) {
        return 0;
    } else if (names_loopback(master) && node_rank > 0) {
        pb_fact_set(facts, "fault",
                    "the job has several nodes, and its master is %s, which is this node itself; "
                    "give every node the first node's name in MASTER_ADDR",
                    master);
    }
    /* Debian gives a host's own name to 127.0.1.1, where no other node can reach it. */
    *interface = *peer && resolved ? pb_route_to(node, peer, &resolved) : NULL;
    if (*interface && !is_loopback(*interface))
        return pb_fact_set(facts, "why", "this is the master, and it leads to %s", peer), 0;
    *interface = pb_route_by_default(node);
    pb_fact_set(facts, "why", "it has the default route");
    return 0;
}

/* Gloo must have a real name, and one that NCCL's setting allows. */
static const char *allowed_by(const char *filter, const pb_strings *all, const char *routed)
{
    if (routed && comm_filter_selects(filter, routed, 0))
        return routed;
    PB_EACH (name, *all)
        if (*filter != '^' && comm_filter_selects(filter, *name, 0))
            return *name;
    return NULL;
}

static int gather(pb_node *node, json_t *facts)
{
    const char *routed = NULL, *filter = pb_nccl_setting(node, "NCCL_SOCKET_IFNAME"),
               *several_nodes;
    PB_TRY(pb_fact(node, "launch.several_nodes", &several_nodes));
    bool several = pb_equal(several_nodes, "true");
    PB_TRY(find_route(node, facts, several, &routed));
    routed = several && is_loopback(routed) ? NULL : routed;
    if (!routed && !filter)
        return 0;
    PB_AUTO(pb_strings) all = pb_route_interfaces(node);
    if (several)
        pb_strings_remove(&all, "lo");
    const char *name = filter ? allowed_by(filter, &all, routed) : routed;
    if (!name && several && *filter != '^' && comm_filter_selects(filter, "lo", 0))
        pb_fact_set(facts, "fault",
                    "NCCL_SOCKET_IFNAME=%s leaves only the loopback interface, on which the job's "
                    "other nodes cannot be reached; unset it",
                    filter);
    else if (!name && all.count && *filter != '^')
        pb_fact_set(facts, "fault",
                    "NCCL_SOCKET_IFNAME=%s matches none of the interfaces that "
                    "are up, which are %s",
                    filter, (char *)pb_pool_own(node->pool, pb_strings_join(&all, ", ")));
    if (!name)
        return 0;
    if (name != routed)
        pb_fact_set(facts, "why", "NCCL_SOCKET_IFNAME names it");
    bool ambiguous = false;
    PB_EACH (other, all)
        ambiguous |= pb_after(*other, name) && !pb_equal(*other, name);
    pb_fact_set(facts, "interface", "%s", name);
    pb_fact_set(facts, "nccl_interface", "%s%s", ambiguous ? "=" : "", name);
    return 0;
}

const pb_probe pb_net_probe = {"net", "interface nccl_interface why fault",
                               "@(NCCL_SOCKET_IFNAME|MASTER_ADDR|NNODES)", gather};
