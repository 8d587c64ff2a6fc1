/* Checks each rail's state, rate and error counters, and whether GPUDirect RDMA is available. */
#include "comm/src/device_filter.h"
#include "core/sysroot.h"
#include "hook/facts.h"
#include "hook/health.h"
#include "hook/nccl.h"
#include "hook/rails.h"

#define DEVICE "sys/class/infiniband/%s"

/* The counters start at boot, and a switch restart or a moved cable adds a few errors. */
static const struct {
    const char *name;
    long too_many;
} counters[] = {{"link_downed", 5},
                {"link_error_recovery", 10},
                {"local_link_integrity_errors", 10},
                {"symbol_error", 100},
                {"port_rcv_errors", 100}};

static void check_counters(pb_health *health, pb_health_device *device)
{
    const pb_rdma_port *port = device->port;
    PB_AUTO_CLOSE int folder =
        pb_sys_folder(health->root, DEVICE "/ports/%ld/counters", port->device, port->number);
    for (size_t i = 0; i < PB_COUNT(counters); i++) {
        PB_AUTO_FREE char *text = pb_sys_read_in(folder, counters[i].name);
        long count = text && pb_only(text, PB_DIGITS) ? strtol(text, NULL, 10) : -1;
        pb_health_set_counter(device, counters[i].name, count);
        if (count >= counters[i].too_many)
            pb_health_add_finding(health, PB_HEALTH_WARNING, "port_errors", device,
                                  "has %s at %ld; check its cable", counters[i].name, count);
    }
}

static void check_rail(pb_health *health, const pb_rdma_port *port, double fastest)
{
    pb_node *node = health->node;
    const char *filter = pb_nccl_setting(node, "NCCL_IB_HCA"), *several;
    bool used = pb_fact(node, "launch.several_nodes", &several) == 0 && pb_equal(several, "true") &&
                port->reachable && !pb_equal(pb_nccl_setting(node, "NCCL_IB_DISABLE"), "1") &&
                (!filter || comm_filter_selects(filter, port->device, port->number));
    pb_health_device *device = pb_health_add_device(
        health, (pb_health_device){"rdma", pb_node_text(node, "%s:%ld", port->device, port->number),
                                   .port = port, .works = port->active, .used = used});
    if (!port->active) {
        pb_health_add_finding(health, PB_HEALTH_WARNING, "port_state", device, "is %s; check %s",
                              port->state,
                              pb_equal(port->state, "INIT") ? "the subnet manager" : "its cable");
        return;
    }
    if (port->gbps < fastest)
        pb_health_add_finding(health, PB_HEALTH_WARNING, "port_state", device,
                              "runs at %g Gb/s, and other rails at %g Gb/s", port->gbps, fastest);
    pb_fact_set(device->traits, "rdma.link", "%s", port->link);
    pb_fact_set(device->traits, "rdma.gbps", "%g", port->gbps);
    PB_AUTO_FREE char *firmware = pb_sys_read(health->root, DEVICE "/fw_ver", port->device);
    if (firmware && *firmware)
        pb_fact_set(device->traits, "rdma.firmware", "%s", pb_node_redact(node, firmware));
    check_counters(health, device);
}

/* dma-buf needs Linux 5.12, or Red Hat's backport, and on NVIDIA's GPUs the open kernel module.
 * Returns NULL where the files do not tell. */
static const char *gpudirect_of(const char *root, pb_vendor vendor)
{
    for (const char *const *path =
             PB_ARGV("module/nvidia_peermem", "module/nv_peer_mem", "module/efa_nv_peermem",
                     "kernel/mm/memory_peers/nv_mem", "kernel/mm/memory_peers/nv_mem_nc",
                     "kernel/mm/memory_peers/amdkfd");
         *path; path++)
        if (pb_sys_has(root, "sys/%s", *path))
            return "peermem";
    PB_AUTO_FREE char *kernel = pb_sys_read(root, "proc/sys/kernel/osrelease");
    PB_AUTO_FREE char *driver = pb_sys_read(root, "proc/driver/nvidia/version");
    if (vendor == PB_VENDOR_NVIDIA && driver && !strstr(driver, "Open Kernel Module"))
        return "none";
    if (!kernel || (vendor == PB_VENDOR_NVIDIA && !driver))
        return NULL;
    if (strverscmp(kernel, "5.12") >= 0 || strstr(kernel, ".el8"))
        return "dma-buf";
    /* AMD's own driver registers with the NIC's driver, and does not always show it. */
    return vendor == PB_VENDOR_NVIDIA ? "none" : NULL;
}

static void check_gpudirect(pb_health *health)
{
    const pb_health_device *gpu = NULL, *port = NULL;
    PB_EACH (device, health->devices) {
        gpu = device->works && device->card ? device : gpu;
        port = device->works && device->port ? device : port;
    }
    if (!gpu || !port)
        return;
    const char *way = gpudirect_of(health->root, gpu->card->vendor);
    if (!way)
        return pb_strings_add(&health->unchecked, "GPUDirect RDMA: the kernel does not tell");
    pb_fact_set(health->inventory, "gpudirect", "%s", way);
    /* EFA's driver can reach NVIDIA's by itself. */
    if (pb_equal(way, "none") && !pb_equal(port->port->nic, "efa"))
        pb_health_add_finding(
            health, PB_HEALTH_WARNING, "gpudirect", NULL,
            "GPUDirect RDMA is off, so traffic goes through the host's memory; load "
            "nvidia_peermem, "
            "or use NVIDIA's open kernel module on Linux 5.12 or later");
}

void pb_health_check_rails(pb_health *health)
{
    /* The node's rails are the same whichever of them this process may open. */
    PB_AUTO(pb_rdma_ports) ports = {0};
    PB_EACH (port, health->hardware->ports) {
        PB_PUSH(ports, *port);
        ports.items[ports.count - 1].reachable = true;
    }
    const char **reasons = pb_rails_choose(health->node, &ports);
    double fastest = 0;
    bool any_active = false;
    PB_EACH (port, ports) {
        any_active |= port->active;
        if (!reasons[port - ports.items] && port->active)
            fastest = PB_MAX(fastest, port->gbps);
    }
    for (size_t i = 0; i < ports.count; i++)
        if (!reasons[i] || !any_active)
            check_rail(health, &health->hardware->ports.items[i], fastest);
    check_gpudirect(health);
}
