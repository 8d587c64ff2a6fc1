/* Checks the PCIe links from each device up to its root port. The slower end limits a link. */
#include "core/sysroot.h"
#include "hook/facts.h"
#include "hook/health.h"

/* A device that has fallen off the bus reads as all ones. Idle GPUs go down to 2.5 or 5 GT/s. */
enum {
    ALL_ONES_WIDTH = 63,
    FULL_WIDTH = 16,
    WIDEST = 32,
    FASTEST_IDLE_SPEED = 5,
    BUSY_PERCENT = 50
};

typedef struct {
    double least;       /* on the way to the CPU; 0 if it is not known */
    double now, most;   /* of the link that is furthest below its limit; 0 if none is */
    const char *where;  /* that link's lower end */
    bool limit_is_sure; /* its upper end is a real bridge */
} link_figures;

typedef struct {
    link_figures width, speed;
} link_chain;

/* A file holds "16", "32.0 GT/s PCIe" or "Unknown". */
static double read_value(int folder, const char *name)
{
    PB_AUTO_FREE char *text = pb_sys_read_in(folder, name);
    return strtod(text ?: "0", NULL);
}

/* A hypervisor's emulated bridges report invented figures. */
static bool is_emulated(const pb_health *health, const char *address)
{
    enum { QEMU = 0x1b36, VMWARE = 0x15ad, AMAZON = 0x1d0f, XIO3130 = 0x104c, ICH9_PORT = 0x3420 };
    long vendor = pb_sys_number(health->root, PB_PCI_DEVICES "/%s/vendor", address);
    return vendor == QEMU || vendor == VMWARE || vendor == AMAZON || vendor == XIO3130 ||
           (vendor == PB_PCI_INTEL &&
            pb_sys_number(health->root, PB_PCI_DEVICES "/%s/device", address) == ICH9_PORT);
}

/* `upper` is NULL where a virtual machine shows no bridge. */
static void add_link(const pb_health *health, link_figures *found, const char *lower,
                     const char *upper, const char *limit_file, double now, double most)
{
    found->least = found->least ? PB_MIN(found->least, now) : now;
    if (now >= most)
        return;
    PB_AUTO_CLOSE int folder = upper && !is_emulated(health, upper)
                                   ? pb_sys_folder(health->root, PB_PCI_DEVICES "/%s", upper)
                                   : -1;
    double allowed = read_value(folder, limit_file);
    most = allowed > 0 ? PB_MIN(most, allowed) : most;
    if (now < most && (!found->where || now / most < found->now / found->most))
        *found = (link_figures){found->least, now, most, lower, allowed > 0};
}

/* Toward the root, every second device is the lower end of a link: the endpoint, then each switch's
 * upstream port. This includes the switch inside an AMD card, behind which the GPU always reports a
 * full link. */
static link_chain measure_chain(const pb_health *health, const pb_pci_path *path)
{
    link_chain found = {0};
    for (int at = path->count - 1; at >= 0 && (at || path->count == 1); at -= 2) {
        const char *lower = path->hops[at], *upper = at ? path->hops[at - 1] : NULL;
        PB_AUTO_CLOSE int folder = pb_sys_folder(health->root, PB_PCI_DEVICES "/%s", lower);
        double width = read_value(folder, "current_link_width");
        if (width == ALL_ONES_WIDTH)
            return (link_chain){{ALL_ONES_WIDTH}};
        if (width <= 0)
            continue;
        double widest = width < FULL_WIDTH ? read_value(folder, "max_link_width") : width;
        double speed = read_value(folder, "current_link_speed"),
               fastest = read_value(folder, "max_link_speed");
        if (at < path->count - 1 && (width < FULL_WIDTH || speed < fastest) &&
            is_emulated(health, lower))
            break;
        add_link(health, &found.width, lower, upper, "max_link_width", width,
                 widest > WIDEST ? width : widest);
        if (speed > 0)
            add_link(health, &found.speed, lower, upper, "max_link_speed", speed, fastest);
    }
    return found;
}

static const pb_pci_path *path_of(const pb_health_device *device)
{
    return device->card ? &device->card->pci : &device->port->pci;
}

/* Asking a sleeping device for its link would wake it. */
static bool is_asleep(const pb_health *health, const pb_health_device *device)
{
    PB_AUTO_FREE char *status =
        device->card
            ? pb_sys_read(health->root, PB_PCI_DEVICES "/%s/power/runtime_status", device->name)
            : NULL;
    return pb_equal(status, "suspended");
}

static bool is_busy(const pb_health *health, const pb_health_device *device)
{
    return pb_sys_number(health->root, PB_PCI_DEVICES "/%s/gpu_busy_percent", device->name) >=
           BUSY_PERCENT;
}

static link_chain best_of_same_model(const pb_health *health, const link_chain *chains,
                                     const pb_health_device *device)
{
    link_chain best = {0};
    PB_EACH (other, health->devices) {
        if (device->card ? !other->card || other->card->model != device->card->model : !other->port)
            continue;
        const link_chain *links = &chains[other - health->devices.items];
        if (links->width.least != ALL_ONES_WIDTH)
            best.width.least = PB_MAX(best.width.least, links->width.least);
        best.speed.least = PB_MAX(best.speed.least, links->speed.least);
    }
    return best;
}

static const char *describe_location(pb_health *health, const pb_health_device *device,
                                     const link_figures *link)
{
    return device->card && pb_equal(link->where, device->name)
               ? ""
               : pb_node_text(health->node, " at %s", link->where);
}

static void check_device(pb_health *health, pb_health_device *device, const link_chain *links,
                         link_chain best)
{
    const link_figures *width = &links->width, *speed = &links->speed;
    if (width->least == ALL_ONES_WIDTH) {
        pb_health_add_finding(health, PB_HEALTH_BROKEN, "pcie", device,
                              "has fallen off the PCIe bus; see dmesg");
        return;
    }
    /* Graphics cards save power by dropping lanes too, and pass through every speed. */
    bool is_graphics = device->card && device->card->is_vga;
    if (is_graphics && !is_busy(health, device) &&
        (device->card->vendor != PB_VENDOR_NVIDIA || speed->where))
        return;
    if (width->least)
        pb_fact_set(device->traits, device->card ? "gpu.pcie_width" : "rdma.pcie_width", "%g",
                    width->least);
    bool below_others = width->least < best.width.least, degraded = 4 * width->now <= width->most;
    if (width->where && (width->limit_is_sure || below_others || degraded))
        pb_health_add_finding(
            health,
            width->limit_is_sure && below_others && degraded && !is_graphics ? PB_HEALTH_BROKEN
                                                                             : PB_HEALTH_WARNING,
            "pcie", device, "has a PCIe link of x%g%s, in place of x%g; reseat the card",
            width->now, describe_location(health, device, width), width->most);
    if (!speed->where)
        return;
    bool slower = speed->least < best.speed.least;
    if (device->port ? speed->limit_is_sure || slower
                     : slower && (speed->now > FASTEST_IDLE_SPEED || is_busy(health, device)))
        pb_health_add_finding(health, PB_HEALTH_WARNING, "pcie", device,
                              "has a PCIe link of %g GT/s%s, in place of %g GT/s", speed->now,
                              describe_location(health, device, speed), speed->most);
}

void pb_health_check_pcie(pb_health *health)
{
    PB_AUTO_FREE link_chain *chains = pb_alloc((health->devices.count + 1) * sizeof *chains);
    PB_EACH (device, health->devices)
        if (device->works && !is_asleep(health, device))
            chains[device - health->devices.items] = measure_chain(health, path_of(device));
    PB_EACH (device, health->devices)
        check_device(health, device, &chains[device - health->devices.items],
                     best_of_same_model(health, chains, device));
}
