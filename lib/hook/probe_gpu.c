/* gpu.*: the GPUs that the job will see. */
#include "gpu/devices.h"
#include "hook/facts.h"
#include "hook/hardware.h"

/* HSA_OVERRIDE_GFX_VERSION=9.0.10 makes ROCm load code for gfx90a. */
static const char *arch_of(pb_node *node, const pb_gpu *gpu)
{
    PB_AUTO(pb_strings) parts = pb_split(getenv("HSA_OVERRIDE_GFX_VERSION") ?: "", ".");
    if (gpu->vendor != PB_VENDOR_AMD || parts.count != 3)
        return gpu->arch;
    return pb_node_text(node, "gfx%s%lx%lx", parts.items[0], strtol(parts.items[1], NULL, 10),
                        strtol(parts.items[2], NULL, 10));
}

/* Whether Slurm shows each task only GPUs of its own. --gpu-bind=none shows it the node's. */
static bool are_per_task(size_t visible)
{
    const char *tres = strstr(getenv("SLURM_TRES_PER_TASK") ?: "", "gpu");
    PB_AUTO_FREE char *asked =
        tres ? pb_copy_n(tres, strcspn(tres, ",")) : pb_copy(getenv("SLURM_GPUS_PER_TASK") ?: "");
    const char *count = asked + strlen(asked); /* as in gres/gpu:h100=2 */
    while (count > asked && strchr(PB_DIGITS, count[-1]))
        count--;
    if (*count)
        return visible && visible == strtoul(count, NULL, 10);
    const char *bind =
        pb_getenv("SLURM_GPU_BIND") ?: strstr(getenv("SLURM_TRES_BIND") ?: "", "gpu");
    return visible == 1 && (bind || pb_getenv("SLURM_NTASKS_PER_GPU") ||
                            strtol(getenv("SLURM_GPUS_ON_NODE") ?: "0", NULL, 10) > 1);
}

static int gather(pb_node *node, json_t *facts)
{
    static const char *const vendors[] = {"amd", "nvidia", "intel"};
    const char *root = node->options->sysroot;
    PB_AUTO(pb_gpus) gpus = {0};
    PB_EACH (gpu, pb_node_hardware(node)->gpus)
        PB_PUSH(gpus, *gpu);
    size_t reachable = 0;
    PB_EACH (gpu, gpus)
        reachable += gpu->reachable;
    pb_fact_set(facts, "installed", "%zu", gpus.count);
    pb_fact_set(facts, "reachable", "%zu", reachable);
    if (gpus.count) {
        PB_AUTO_FREE char *version = pb_gpu_driver_version(root, gpus.items[0].vendor);
        pb_fact_set(facts, "vendor", "%s", vendors[gpus.items[0].vendor]);
        pb_fact_set(facts, "driver", "%s", gpus.items[0].has_driver ? version ?: "built-in" : "");
    }
    const char *variable = pb_gpus_keep_visible(&gpus);
    if (variable)
        pb_fact_set(facts, "chosen_by", "%s=%s", variable, getenv(variable));
    pb_fact_set(facts, "count", "%zu", gpus.count);
    pb_fact_set(facts, "per_task", "%s", are_per_task(gpus.count) ? "true" : "false");
    PB_AUTO(pb_strings) archs = {0};
    PB_EACH (gpu, gpus) {
        const char *arch = arch_of(node, gpu);
        if (*arch && !pb_strings_has(&archs, arch)) {
            pb_strings_add(&archs, arch);
            pb_fact_add(facts, "arch", "%s", arch);
        }
    }
    return 0;
}

const pb_probe pb_gpu_probe = {"gpu",
                               "vendor installed reachable count per_task chosen_by arch driver",
                               "@(*_VISIBLE_DEVICES|ZE_*|HSA_OVERRIDE_GFX_VERSION)", gather};
