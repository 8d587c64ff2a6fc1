#include "hook/numa.h"

#include "core/sysroot.h"

#include <limits.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/syscall.h>

#define NODES "sys/devices/system/node"

/* The kernel's largest NR_CPUS. */
enum { SET_BITS = 8192 };

/* CPUs or nodes, in the layout of the kernel's masks. */
typedef struct {
    cpu_set_t bits[SET_BITS / CPU_SETSIZE];
} number_set;

#define HAS(set, number) CPU_ISSET_S(number, sizeof(number_set), (set).bits)
#define COUNT(set) CPU_COUNT_S(sizeof(number_set), (set).bits)

/* A list such as 0-47,96-143. */
static number_set parse_set(const char *text)
{
    number_set set = {0};
    for (char *rest = (char *)text; rest && *rest && strchr(PB_DIGITS, *rest);) {
        long first = strtol(rest, &rest, 10);
        long last = *rest == '-' ? strtol(rest + 1, &rest, 10) : first;
        for (long i = first; i <= PB_MIN(last, SET_BITS - 1); i++)
            CPU_SET_S(i, sizeof set, set.bits);
        rest += *rest == ',';
    }
    return set;
}

static const char *format_set(pb_node *node, const number_set *set)
{
    PB_AUTO(pb_buffer) text = {0};
    for (int first = 0; first < SET_BITS; first++) {
        if (!HAS(*set, first))
            continue;
        int last = first;
        while (HAS(*set, last + 1))
            last++;
        pb_buffer_printf(&text, "%s%d", text.size ? "," : "", first);
        if (last > first)
            pb_buffer_printf(&text, "-%d", first = last);
    }
    return pb_node_text(node, "%s", pb_buffer_text(&text));
}

static number_set cpus_of(const char *root, long numa_node)
{
    PB_AUTO_FREE char *list = pb_sys_read(root, NODES "/node%ld/cpulist", numa_node);
    return parse_set(list);
}

static bool has_cpus(const char *root, long numa_node)
{
    number_set cpus = cpus_of(root, numa_node);
    return COUNT(cpus);
}

static bool has_memory(const char *root, long numa_node)
{
    PB_AUTO_FREE char *listed = pb_sys_read(root, NODES "/has_memory");
    PB_AUTO_FREE char *sizes = pb_sys_read(root, NODES "/node%ld/meminfo", numa_node);
    const char *total = strstr(sizes ?: "", "MemTotal:");
    number_set nodes = parse_set(listed);
    return (!listed || HAS(nodes, numa_node)) &&
           (!total || strtoull(total + strlen("MemTotal:"), NULL, 10));
}

/* Returns the NUMA node itself if `has` holds for it, else the nearest one for which it does, or
 * -1. */
static long nearest(const char *root, long numa_node, bool (*has)(const char *, long))
{
    if (has(root, numa_node))
        return numa_node;
    PB_AUTO(pb_strings) names = pb_sys_list(root, NODES);
    /* The file has one column for each NUMA node that is online. */
    PB_AUTO_FREE char *distances = pb_sys_read(root, NODES "/node%ld/distance", numa_node);
    long best = -1, least = LONG_MAX;
    char *rest = distances;
    PB_EACH (name, names) {
        const char *digits = pb_after(*name, "node") ?: "";
        if (!rest || !pb_only(digits, PB_DIGITS))
            continue;
        long other = strtol(digits, NULL, 10), distance = strtol(rest, &rest, 10);
        if (distance > 0 && distance < least && has(root, other)) {
            least = distance;
            best = other;
        }
    }
    return best;
}

#define REFUSED(node, ...) ((pb_binding){false, pb_node_text(node, __VA_ARGS__)})

static const char *describe_fallback(pb_node *node, long wanted, long taken)
{
    return wanted == taken
               ? ""
               : pb_node_text(node, " (node %ld has none, and node %ld is nearest)", wanted, taken);
}

pb_binding pb_numa_bind_cpus(pb_node *node, long numa_node)
{
    long taken = nearest(node->options->sysroot, numa_node, has_cpus);
    if (taken < 0)
        return REFUSED(node, "node %ld has none", numa_node);
    number_set local = cpus_of(node->options->sysroot, taken), allowed = {0}, both;
    sched_getaffinity(0, sizeof allowed, allowed.bits);
    CPU_AND_S(sizeof both, both.bits, local.bits, allowed.bits);
    if (!COUNT(both))
        return REFUSED(node, "node %ld has %s, and the cpuset or the launcher allows only %s",
                       taken, format_set(node, &local), format_set(node, &allowed));
    if (sched_setaffinity(0, sizeof both, both.bits) < 0 ||
        sched_getaffinity(0, sizeof both, both.bits) < 0)
        return REFUSED(node, "sched_setaffinity: %s", strerror(errno));
    return (pb_binding){true, pb_node_text(node, "%s%s", format_set(node, &both),
                                           describe_fallback(node, numa_node, taken))};
}

pb_binding pb_numa_bind_memory(pb_node *node, long numa_node)
{
    long taken = nearest(node->options->sysroot, numa_node, has_memory);
    if (taken < 0)
        return REFUSED(node, "node %ld has none", numa_node);
    PB_AUTO_FREE char *status = pb_sys_read(node->options->sysroot, "proc/self/status");
    const char *cpuset = pb_sys_field(status, "Mems_allowed_list:");
    number_set allowed = parse_set(cpuset), nodes = {0};
    if (cpuset && !HAS(allowed, taken))
        return REFUSED(node, "the cpuset allows only node %s", format_set(node, &allowed));
    CPU_SET_S(taken, sizeof nodes, nodes.bits);
    if (syscall(SYS_set_mempolicy, MPOL_BIND, nodes.bits, SET_BITS) < 0 ||
        syscall(SYS_get_mempolicy, NULL, nodes.bits, SET_BITS, NULL, 0) < 0)
        return REFUSED(node, "set_mempolicy for node %ld: %s%s", taken, strerror(errno),
                       errno == EPERM ? "; give the container --cap-add SYS_NICE" : "");
    return (pb_binding){true, pb_node_text(node, "node %s%s", format_set(node, &nodes),
                                           describe_fallback(node, numa_node, taken))};
}
