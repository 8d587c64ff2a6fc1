#include "hook/rdma_ports.h"

#include "core/sysroot.h"

#include <arpa/inet.h>

#define DEVICES "sys/class/infiniband"

/* A table has gaps where addresses have gone or belong to other containers. */
enum { GID_SLOTS = 256, EMPTY_SLOTS_THAT_END_IT = 16 };

/* udev renames devices to rocep5s0 and the like, so the PCI vendor comes first. */
static const char *nic_of(const char *root, const char *device)
{
    static const struct {
        const char *name, *prefix;
        long vendor;
    } nics[] = {{"mellanox", "mlx", 0x15b3},
                {"broadcom", "bnxt_re", 0x14e4},
                {"ainic", "ionic", 0x1dd8},
                {"efa", "efa", 0x1d0f}};
    long vendor = pb_sys_number(root, DEVICES "/%s/device/vendor", device);
    for (size_t i = 0; i < PB_COUNT(nics); i++)
        if (vendor < 0 ? pb_after(device, nics[i].prefix) != NULL : vendor == nics[i].vendor)
            return nics[i].name;
    return "other";
}

static bool is_routable(const struct in6_addr *gid)
{
    bool self_assigned =
        IN6_IS_ADDR_V4MAPPED(gid) && gid->s6_addr[12] == 169 && gid->s6_addr[13] == 254;
    return !self_assigned && !IN6_IS_ADDR_LINKLOCAL(gid);
}

/* The first of RoCE v2 with an IPv4 address, else the first with a routable IPv6 one. */
static int best_gid(int port, bool *is_ipv4)
{
    int best = -1;
    for (int index = 0, empty = 0;
         index < GID_SLOTS && (best < 0 || empty < EMPTY_SLOTS_THAT_END_IT); index++) {
        char name[32];
        snprintf(name, sizeof name, "gids/%d", index);
        PB_AUTO_FREE char *text = pb_sys_read_in(port, name);
        struct in6_addr gid;
        bool used = text && inet_pton(AF_INET6, text, &gid) == 1 && !IN6_IS_ADDR_UNSPECIFIED(&gid);
        empty = used ? 0 : empty + 1;
        if (!used || !is_routable(&gid))
            continue;
        snprintf(name, sizeof name, "gid_attrs/types/%d", index);
        PB_AUTO_FREE char *type = pb_sys_read_in(port, name);
        if (!pb_equal(type, "RoCE v2"))
            continue;
        if (IN6_IS_ADDR_V4MAPPED(&gid))
            return *is_ipv4 = true, index;
        best = best < 0 ? index : best;
    }
    return best;
}

static void read_port(const char *root, pb_rdma_port *port)
{
    PB_AUTO_CLOSE int dir =
        pb_sys_folder(root, DEVICES "/%s/ports/%ld", port->device, port->number);
    PB_AUTO_FREE char *state = pb_sys_read_in(dir, "state"); /* "4: ACTIVE" */
    PB_AUTO_FREE char *link = pb_sys_read_in(dir, "link_layer");
    PB_AUTO_FREE char *rate = pb_sys_read_in(dir, "rate"); /* "400 Gb/sec (4X NDR)" */
    snprintf(port->state, sizeof port->state, "%s",
             state ? state + strspn(state, PB_DIGITS ": ") : "unknown");
    port->is_roce = pb_equal(link, "Ethernet");
    snprintf(port->link, sizeof port->link, "%s",
             port->is_roce ? "RoCE" : pb_equal(port->nic, "efa") ? "EFA" : link ?: "unknown");
    port->active = pb_equal(port->state, "ACTIVE");
    port->gbps = strtod(rate ?: "0", NULL);
    const char *lanes = strchr(rate ?: "", '(');
    port->lanes = lanes ? (int)strtol(lanes + 1, NULL, 10) : 0;
    port->gid = port->active && port->is_roce ? best_gid(dir, &port->gid_is_ipv4) : -1;
}

void pb_rdma_ports_list(const char *root, pb_rdma_ports *ports)
{
    PB_AUTO(pb_strings) devices = pb_sys_list(root, DEVICES);
    PB_EACH (device, devices) {
        PB_AUTO(pb_strings)
        files = pb_sys_list(root, DEVICES "/%s/device/infiniband_verbs", *device);
        pb_rdma_port port = {.nic = nic_of(root, *device),
                             .reachable = !files.count ||
                                          pb_sys_may_open(root, "infiniband/%s", files.items[0])};
        snprintf(port.device, sizeof port.device, "%s", *device);
        port.pci = pb_pci_locate(root, DEVICES "/%s", *device);
        PB_AUTO(pb_strings) numbers = pb_sys_list(root, DEVICES "/%s/ports", *device);
        PB_EACH (number, numbers) {
            port.number = strtol(*number, NULL, 10);
            read_port(root, &port);
            PB_PUSH(*ports, port);
        }
    }
}

bool pb_rdma_port_carries(const char *root, const pb_rdma_port *port, const char *interface)
{
    if (!port->is_roce)
        return pb_sys_has(root, DEVICES "/%s/device/net/%s", port->device, interface);
    PB_AUTO_FREE char *name = pb_sys_read(root, DEVICES "/%s/ports/%ld/gid_attrs/ndevs/%d",
                                          port->device, port->number, PB_MAX(port->gid, 0));
    return pb_equal(name, interface);
}

void pb_rdma_ports_release(pb_rdma_ports *ports)
{
    free(ports->items);
}
