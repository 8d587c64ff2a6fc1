/* The network devices that NCCL would use on this host. */
#include "../src/device_filter.h"
#include "check.h"

#include <fcntl.h>
#include <glob.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <strings.h>

static void add_device(check_member *member, const char *name)
{
    for (int32_t i = 0; i < member->device_count; i++)
        if (strcmp(member->devices[i], name) == 0)
            return;
    if (member->device_count < MAX_RAILS)
        snprintf(member->devices[member->device_count++], DEVICE_BYTES, "%s", name);
    else
        snprintf(member->device_note, NOTE_BYTES, "only the first %d rails are measured",
                 MAX_RAILS);
}

static bool is_active(const char *path)
{
    char state[16] = "";
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return read(fd, state, sizeof state - 1) > 0 && strncmp(state, "4:", 2) == 0;
}

static void find_rdma_ports(check_member *member)
{
    glob_t found;
    if (strcmp(comm_getenv("NCCL_IB_DISABLE") ?: "0", "0") != 0 ||
        strcasecmp(comm_getenv("NCCL_NET") ?: "", "Socket") == 0 ||
        access("/dev/infiniband", F_OK) != 0 ||
        glob("/sys/class/infiniband/*/ports/*/state", 0, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *name = found.gl_pathv[i] + strlen("/sys/class/infiniband/");
        int length = (int)strcspn(name, "/");
        long port = strtol(name + length + strlen("/ports/"), NULL, 10);
        char hca[DEVICE_BYTES - 8], device[2 * DEVICE_BYTES];
        snprintf(hca, sizeof hca, "%.*s", length, name);
        snprintf(device, sizeof device, "%s:%ld", hca, port);
        if (is_active(found.gl_pathv[i]) &&
            comm_filter_selects(comm_getenv("NCCL_IB_HCA") ?: "^", hca, port))
            add_device(member, device);
    }
    globfree(&found);
}

static void find_interfaces(check_member *member, const char *list)
{
    struct ifaddrs *all = NULL;
    getifaddrs(&all);
    for (struct ifaddrs *one = all; one; one = one->ifa_next)
        if (one->ifa_addr && one->ifa_flags & IFF_RUNNING &&
            (one->ifa_addr->sa_family == AF_INET ||
             (one->ifa_addr->sa_family == AF_INET6 &&
              !IN6_IS_ADDR_LINKLOCAL(&((struct sockaddr_in6 *)one->ifa_addr)->sin6_addr))) &&
            comm_filter_selects(list, one->ifa_name, 0))
            add_device(member, one->ifa_name);
    freeifaddrs(all);
    if (!member->device_count)
        snprintf(member->device_note, NOTE_BYTES,
                 "NCCL_SOCKET_IFNAME=%.100s selects no interface that is up and has an address",
                 list);
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(a, b);
}

void check_read_devices(check_member *member)
{
    /* A RoCE fabric may carry only one class of traffic well. */
    static const char *const ucx_equivalents[][2] = {{"NCCL_IB_GID_INDEX", "UCX_IB_GID_INDEX"},
                                                     {"NCCL_IB_TC", "UCX_IB_TRAFFIC_CLASS"},
                                                     {"NCCL_IB_SL", "UCX_IB_SL"}};
    for (size_t i = 0; i < COUNT(ucx_equivalents); i++) {
        const char *value = comm_getenv(ucx_equivalents[i][0]);
        if (value && *value != '-')
            setenv(ucx_equivalents[i][1], value, false);
    }
    find_rdma_ports(member);
    const char *interfaces = comm_getenv("NCCL_SOCKET_IFNAME");
    if (!member->device_count && interfaces)
        find_interfaces(member, interfaces);
    else if (!member->device_count)
        add_device(member, ANY_DEVICE);
    qsort(member->devices, member->device_count, DEVICE_BYTES, compare_names);
}
