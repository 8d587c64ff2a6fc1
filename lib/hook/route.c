#include "hook/route.h"

#include "core/file.h"
#include "core/sysroot.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <nss.h>
#include <resolv.h>

enum { NAME_SERVER_SECONDS = 2, TABLE_LIMIT = 64 << 20 };

typedef struct addrinfo pb_addresses;
typedef struct ifaddrs pb_interfaces;
PB_DEFINE_CLEANUP(pb_addresses, freeaddrinfo)
PB_DEFINE_CLEANUP(pb_interfaces, freeifaddrs)

/* Under --sysroot only the routing table's file is available. Otherwise the kernel is asked,
 * because it also applies policy rules. */
static bool has_only_a_table(const pb_node *node)
{
    const char *root = node->options->sysroot;
    return !pb_equal(root, "/") && pb_sys_has(root, "proc/net/route");
}

/* A row is: Iface Destination Gateway Flags RefCnt Use Metric Mask ... */
static const char *look_up_in_table(pb_node *node, in_addr_t address)
{
    PB_AUTO(pb_buffer) table = {0};
    if (pb_file_read(pb_node_text(node, "%s/proc/net/route", node->options->sysroot), TABLE_LIMIT,
                     &table) < 0)
        pb_error_clear();
    PB_AUTO(pb_strings) rows = pb_split(pb_buffer_text(&table), "\n");
    const char *best = NULL;
    uint64_t best_score = 0;
    for (size_t i = 1; i < rows.count; i++) {
        PB_AUTO(pb_strings) cells = pb_split(rows.items[i], " \t");
        if (cells.count < 8 || pb_equal(cells.items[0], "*"))
            continue;
        in_addr_t mask = strtoul(cells.items[7], NULL, 16);
        uint64_t score = (uint64_t)ntohl(mask) << 32 | (uint32_t)~strtoul(cells.items[6], NULL, 10);
        if ((address & mask) == strtoul(cells.items[1], NULL, 16) && score > best_score) {
            best_score = score;
            best = pb_node_text(node, "%s", cells.items[0]);
        }
    }
    return best;
}

const char *pb_route_by_default(pb_node *node)
{
    return look_up_in_table(node, INADDR_ANY);
}

static bool same_address(const struct sockaddr *a, const struct sockaddr_storage *b)
{
    if (!a || a->sa_family != b->ss_family)
        return false;
    if (a->sa_family == AF_INET)
        return ((const struct sockaddr_in *)a)->sin_addr.s_addr ==
               ((const struct sockaddr_in *)b)->sin_addr.s_addr;
    return memcmp(&((const struct sockaddr_in6 *)a)->sin6_addr,
                  &((const struct sockaddr_in6 *)b)->sin6_addr, sizeof(struct in6_addr)) == 0;
}

/* Connecting a datagram socket makes the kernel choose a source address, and nothing more. */
static const char *ask_the_kernel(pb_node *node, const pb_addresses *target)
{
    PB_AUTO_CLOSE int fd = socket(target->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct sockaddr_storage source = {0};
    PB_OWNED(pb_interfaces) *all = NULL;
    if (fd < 0 || connect(fd, target->ai_addr, target->ai_addrlen) < 0 ||
        getsockname(fd, (struct sockaddr *)&source, &(socklen_t){sizeof source}) < 0 ||
        getifaddrs(&all) < 0)
        return NULL;
    for (const pb_interfaces *one = all; one; one = one->ifa_next)
        if (same_address(one->ifa_addr, &source))
            return pb_node_text(node, "%s", one->ifa_name);
    return NULL;
}

static const char *route_to_address(pb_node *node, const pb_addresses *target)
{
    if (target->ai_family != AF_INET)
        return ask_the_kernel(node, target);
    in_addr_t address = ((const struct sockaddr_in *)target->ai_addr)->sin_addr.s_addr;
    if (ntohl(address) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET)
        return "lo";
    return has_only_a_table(node) ? look_up_in_table(node, address) : ask_the_kernel(node, target);
}

const char *pb_route_to(pb_node *node, const char *host, bool *resolved)
{
    /* The static program can load no other service's library. */
    __nss_configure_lookup("hosts", "files dns");
    res_init();
    _res.retrans = PB_MIN(_res.retrans, NAME_SERVER_SECONDS);
    _res.retry = 1;
    PB_OWNED(pb_addresses) *all = NULL;
    *resolved = getaddrinfo(host, "9", &(pb_addresses){.ai_socktype = SOCK_DGRAM}, &all) == 0;
    const char *found = NULL;
    for (const pb_addresses *one = all; one && (!found || pb_equal(found, "lo"));
         one = one->ai_next)
        found = route_to_address(node, one) ?: found;
    return found;
}

pb_strings pb_route_interfaces(pb_node *node)
{
    if (has_only_a_table(node))
        return pb_sys_list(node->options->sysroot, "sys/class/net");
    pb_strings names = {0};
    PB_OWNED(pb_interfaces) *all = NULL;
    if (getifaddrs(&all) < 0)
        return names;
    for (const pb_interfaces *one = all; one; one = one->ifa_next)
        if (one->ifa_addr && one->ifa_addr->sa_family != AF_PACKET && one->ifa_flags & IFF_UP &&
            !pb_strings_has(&names, one->ifa_name))
            pb_strings_add(&names, one->ifa_name);
    return names;
}
