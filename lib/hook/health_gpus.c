/*
 * Compares the GPUs on the PCI bus with those that the driver lists and those that the job asks
 * for.
 */
#include "core/sysroot.h"
#include "hook/facts.h"
#include "hook/health.h"
#include "hook/job.h"

static long count_in(const char *text)
{
    return text && pb_only(text, PB_DIGITS) ? strtol(text, NULL, 10) : 0;
}

static bool is_model_in_use(const pb_hardware *hardware, long model)
{
    PB_EACH (card, hardware->cards)
        if (card->model == model && (card->is_bound || pb_gpu_on_card(&hardware->gpus, card)))
            return true;
    return false;
}

/* NVIDIA's container runtime hides the driver's entries for other containers' GPUs, so only the PCI
 * driver binding shows them. AMD's driver lists such GPUs, but denies access to their details. */
static void add_cards(pb_health *health, const pb_gpus *visible)
{
    const pb_hardware *hardware = health->hardware;
    size_t withheld = 0, driven = 0;
    PB_EACH (gpu, hardware->gpus) {
        withheld += !*gpu->address;
        driven += gpu->has_driver;
    }
    bool shows_bindings = false;
    PB_EACH (card, hardware->cards)
        shows_bindings |= card->is_bound;
    PB_EACH (card, hardware->cards) {
        const pb_gpu *gpu = pb_gpu_on_card(&hardware->gpus, card);
        bool is_hidden = card->vendor == PB_VENDOR_AMD && driven
                             ? withheld && (card->is_bound || !shows_bindings)
                             : card->is_bound;
        /* A card of another model may be there for something else. */
        if (driven && !is_hidden && !is_model_in_use(hardware, card->model))
            continue;
        withheld -= !gpu && is_hidden && withheld;
        pb_health_device *device = pb_health_add_device(
            health, (pb_health_device){"gpu", card->address, card, gpu, .works = gpu || is_hidden,
                                       .used = pb_gpu_on_card(visible, card)});
        static const long vendors[] = {PB_PCI_AMD, PB_PCI_NVIDIA, PB_PCI_INTEL};
        pb_fact_set(device->traits, "gpu.model", "%04lx:%04lx", vendors[card->vendor],
                    card->model & 0xffff);
    }
}

static void find_lost(pb_health *health)
{
    size_t working = 0;
    PB_EACH (device, health->devices)
        working += device->works;
    PB_EACH (device, health->devices)
        if (!device->works)
            pb_health_add_finding(
                health, PB_HEALTH_BROKEN, "gpu_lost", device,
                "is on the bus, and not in the driver, which has %zu of %zu; see dmesg", working,
                health->devices.count)
                ->affects_job = health->job_takes_all;
    PB_EACH (gpu, health->hardware->gpus) {
        if (gpu->vendor != PB_VENDOR_NVIDIA || !health->hardware->cards.count ||
            pb_sys_has(health->root, PB_PCI_DEVICES "/%s", gpu->address))
            continue;
        pb_health_device gone = {"gpu", gpu->address, &(pb_card){0}, .used = health->job_takes_all};
        pb_health_add_finding(health, PB_HEALTH_BROKEN, "gpu_lost", &gone,
                              "is in the driver, and has left the bus; see dmesg");
    }
}

/* Only Slurm's GPU count is binding. The other counts may be meant for CPU ranks, or be left over
 * from another job. */
static int find_shortage(pb_health *health, size_t visible, long *asked)
{
    pb_node *node = health->node;
    pb_job_command job = pb_job_command_parse(node);
    long ranks = count_in(pb_job_torchrun_option(node, &job, "nproc-per-node"));
    long stated = count_in(getenv("GPUS_PER_NODE")),
         granted = count_in(getenv("SLURM_GPUS_ON_NODE"));
    long reachable, working = 0;
    const char *per_task;
    PB_TRY(pb_fact_number(node, "gpu.reachable", &reachable));
    PB_TRY(pb_fact(node, "gpu.per_task", &per_task));
    PB_EACH (device, health->devices)
        working += device->works;
    working = PB_MAX(working, (long)health->hardware->gpus.count);
    bool has_mig = strstr(getenv("CUDA_VISIBLE_DEVICES") ?: "", "MIG-") ||
                   strstr(getenv("NVIDIA_VISIBLE_DEVICES") ?: "", "MIG-");
    *asked = ranks ?: PB_MAX(stated, granted);
    if (granted > working && !has_mig)
        pb_health_add_finding(health, working ? PB_HEALTH_BROKEN : PB_HEALTH_WARNING, "gpu_count",
                              NULL, "Slurm has given the job %ld GPUs here, and the driver has %ld",
                              granted, working);
    else if (visible && ranks > (long)visible)
        pb_health_add_finding(
            health, PB_HEALTH_WARNING, "gpu_count", NULL,
            "torchrun is to start %ld ranks, and the number of visible GPUs is %zu", ranks,
            visible);
    else if (visible && stated > reachable && !has_mig && !pb_equal(per_task, "true"))
        pb_health_add_finding(
            health, PB_HEALTH_WARNING, "gpu_count", NULL,
            "GPUS_PER_NODE is %ld, and the number of GPUs that the job may open is %ld", stated,
            reachable);
    return 0;
}

int pb_health_check_gpus(pb_health *health)
{
    const pb_gpus *all = &health->hardware->gpus;
    PB_AUTO(pb_gpus) visible = {0};
    PB_EACH (gpu, *all)
        if (gpu->has_driver)
            PB_PUSH(visible, *gpu);
    pb_gpus_keep_visible(&visible);
    add_cards(health, &visible);
    long asked;
    PB_TRY(find_shortage(health, visible.count, &asked));
    /* GPUS_PER_NODE is the visible number by default, which says nothing of what the job needs. */
    health->job_takes_all = visible.count && (!asked || asked >= (long)visible.count);
    PB_EACH (device, health->devices)
        health->job_takes_all &= device->used || !device->works;
    find_lost(health);
    PB_AUTO_FREE char *driver =
        all->count ? pb_gpu_driver_version(health->root, all->items[0].vendor) : NULL;
    if (driver)
        pb_fact_set(health->inventory, "gpu.driver", "%s", driver);
    return 0;
}

static long links_of(const pb_health_device *device)
{
    return strtol(pb_json_text(device->traits, "gpu.links") ?: "-1", NULL, 10);
}

/* GPU models differ in their number of links, and some have unused ones. So a GPU is compared with
 * the others of its model. */
void pb_health_compare_gpu_links(pb_health *health)
{
    PB_EACH (device, health->devices) {
        long links = links_of(device), most = 0, same_model = 0, better = 0;
        if (links < 0)
            continue;
        PB_EACH (other, health->devices) {
            if (other->card->model != device->card->model || links_of(other) < 0)
                continue;
            same_model++;
            better += links_of(other) > links;
            most = PB_MAX(most, links_of(other));
        }
        /* The two dies of an MI250 have different numbers of links. */
        bool uneven = device->gpu && pb_equal(device->gpu->arch, "gfx90a");
        bool is_amd = device->card->vendor == PB_VENDOR_AMD;
        if (uneven ? 2 * better > same_model : better)
            pb_health_add_finding(health, PB_HEALTH_WARNING, "gpu_links", device,
                                  "has %ld active %s links, and others of its model have %ld",
                                  links, is_amd ? "xGMI" : "NVLink", most);
    }
}
