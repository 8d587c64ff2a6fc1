/* Which GPUs a runtime shows to a program, and in which order. */
#include "gpu/devices.h"

static const pb_gpu *find(const pb_gpus *gpus, const char *word)
{
    /* Intel's 1.0 is a tile of card 1. */
    if (pb_only(word, PB_DIGITS ".")) {
        size_t index = strtoul(word, NULL, 10);
        return index < gpus->count ? &gpus->items[index] : NULL;
    }
    PB_EACH (gpu, *gpus)
        if (strncasecmp(gpu->uuid, word, strlen(word)) == 0)
            return gpu;
    return NULL;
}

/* The runtimes stop at the first entry that names no GPU. */
static void select_by(pb_gpus *gpus, const char *list)
{
    PB_AUTO(pb_strings) words = pb_split(list, ", ");
    pb_gpus chosen = {0};
    for (size_t i = 0; gpus->count && i < words.count; i++) {
        const pb_gpu *gpu = find(gpus, words.items[i]);
        /* Only the driver knows which card holds a MIG instance. */
        pb_gpu instance = gpus->items[0];
        *instance.address = '\0';
        if (!gpu && !pb_after(words.items[i], "MIG-"))
            break;
        PB_PUSH(chosen, gpu ? *gpu : instance);
    }
    pb_gpus_release(gpus);
    *gpus = chosen;
}

const char *pb_gpus_keep_visible(pb_gpus *gpus)
{
    size_t kept = 0;
    PB_EACH (gpu, *gpus)
        if (gpu->reachable)
            gpus->items[kept++] = *gpu;
    if (!(gpus->count = kept))
        return NULL;
    const char *variables[2] = {NULL, "CUDA_VISIBLE_DEVICES"}, *last = NULL;
    if (gpus->items[0].vendor == PB_VENDOR_AMD) {
        /* HIP indexes what ROCr has left, and reads CUDA's variable only if its own is unset. */
        variables[0] = "ROCR_VISIBLE_DEVICES";
        variables[1] = getenv("HIP_VISIBLE_DEVICES") ? "HIP_VISIBLE_DEVICES" : variables[1];
    } else if (gpus->items[0].vendor == PB_VENDOR_INTEL) {
        variables[1] = pb_getenv("ZE_AFFINITY_MASK") ? "ZE_AFFINITY_MASK" : NULL;
    }
    for (size_t i = 0; i < PB_COUNT(variables); i++) {
        const char *list = variables[i] ? getenv(variables[i]) : NULL;
        if (!list)
            continue;
        select_by(gpus, list);
        last = variables[i];
    }
    return last;
}
