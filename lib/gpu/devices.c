#include "gpu/devices.h"

#include "core/sysroot.h"
#include "gpu/pci.h"

#define PCI PB_PCI_DEVICES
#define KFD PB_KFD_NODES
#define NVIDIA "proc/driver/nvidia"

#define SET_TEXT(field, ...) snprintf(field, sizeof(field), __VA_ARGS__)

enum { NVIDIA_ID = PB_PCI_NVIDIA, AMD_ID = PB_PCI_AMD, INTEL_ID = PB_PCI_INTEL };

/* Each chip has a block of PCI ids. Asking the driver instead would cost a start of nvidia-smi. */
static const struct {
    long vendor, first, last;
    const char *arch;
} chips[] = {
    {NVIDIA_ID, 0x15f0, 0x15ff, "sm_60"},  {NVIDIA_ID, 0x1b00, 0x1d7f, "sm_61"},
    {NVIDIA_ID, 0x1d80, 0x1dff, "sm_70"},  {NVIDIA_ID, 0x1e00, 0x1fff, "sm_75"},
    {NVIDIA_ID, 0x2080, 0x20ff, "sm_80"},  {NVIDIA_ID, 0x2180, 0x21ff, "sm_75"},
    {NVIDIA_ID, 0x2200, 0x227f, "sm_86"},  {NVIDIA_ID, 0x2300, 0x237f, "sm_90"},
    {NVIDIA_ID, 0x2400, 0x25ff, "sm_86"},  {NVIDIA_ID, 0x2680, 0x28ff, "sm_89"},
    {NVIDIA_ID, 0x2900, 0x29ff, "sm_100"}, {NVIDIA_ID, 0x2b80, 0x2dff, "sm_120"},
    {NVIDIA_ID, 0x3180, 0x31ff, "sm_103"}, {INTEL_ID, 0x0b00, 0x0bff, "pvc"},
    {INTEL_ID, 0x5690, 0x56bf, "dg2"},     {INTEL_ID, 0xe200, 0xe2ff, "bmg"},
};

static pb_gpu at_address(const char *root, const char *address, pb_vendor vendor)
{
    static const long ids[] = {AMD_ID, NVIDIA_ID, INTEL_ID};
    pb_gpu gpu = {vendor, .reachable = true};
    SET_TEXT(gpu.address, "%s", address);
    long device = pb_sys_number(root, PCI "/%s/device", address);
    for (size_t i = 0; i < PB_COUNT(chips); i++)
        if (chips[i].vendor == ids[vendor] && device >= chips[i].first && device <= chips[i].last)
            SET_TEXT(gpu.arch, "%s", chips[i].arch);
    return gpu;
}

static unsigned long number_field(const char *text, const char *key)
{
    return strtoul(pb_sys_field(text, key) ?: "0", NULL, 10);
}

void pb_gpus_list_amd(const char *root, pb_gpus *gpus)
{
    PB_AUTO(pb_strings) nodes = pb_sys_list(root, KFD);
    PB_EACH (node, nodes) {
        PB_AUTO_FREE char *text = pb_sys_read(root, KFD "/%s/properties", *node);
        pb_gpu gpu = {PB_VENDOR_AMD, .has_driver = true};
        if (!text) { /* the device cgroup withholds it */
            PB_PUSH(*gpus, gpu);
            continue;
        }
        /* 90010 is gfx90a, and a CPU has 0. */
        unsigned version = number_field(text, "gfx_target_version");
        if (!version)
            continue;
        SET_TEXT(gpu.arch, "gfx%u%x%x", version / 10000, version / 100 % 100, version % 100);
        /* A partition's number is in the bits of the PCI function. */
        unsigned location = number_field(text, "location_id");
        SET_TEXT(gpu.address, "%04x:%02x:%02x.0", (unsigned)number_field(text, "domain"),
                 location >> 8 & 0xff, location >> 3 & 0x1f);
        gpu.kfd_node = strtol(*node, NULL, 10);
        SET_TEXT(gpu.uuid, "GPU-%016lx", number_field(text, "unique_id"));
        gpu.reachable =
            pb_sys_may_open(root, "kfd") &&
            pb_sys_may_open(root, "dri/renderD%lu", number_field(text, "drm_render_minor"));
        PB_PUSH(*gpus, gpu);
    }
}

static void list_nvidia(const char *root, pb_gpus *gpus)
{
    PB_AUTO(pb_strings) addresses = pb_sys_list(root, NVIDIA "/gpus");
    pb_strings_sort(&addresses);
    PB_EACH (address, addresses) {
        PB_AUTO_FREE char *text = pb_sys_read(root, NVIDIA "/gpus/%s/information", *address);
        pb_gpu gpu = at_address(root, *address, PB_VENDOR_NVIDIA);
        const char *uuid = pb_sys_field(text, "GPU UUID:") ?: "";
        SET_TEXT(gpu.uuid, "%.*s", (int)strcspn(uuid, "\n"), uuid);
        gpu.has_driver = true;
        gpu.reachable = !pb_after(pb_sys_field(text, "GPU Excluded:") ?: "", "Yes") &&
                        pb_sys_may_open(root, "nvidia%lu", number_field(text, "Device Minor:"));
        PB_PUSH(*gpus, gpu);
    }
}

/* Level Zero shows each tile as a device, unless it is told to keep cards whole. */
static void add_intel_card(const char *root, pb_gpu gpu, pb_gpus *gpus)
{
    PB_AUTO(pb_strings) names = pb_sys_list(root, PCI "/%s/drm", gpu.address);
    bool two_tiles = pb_sys_has(root, PCI "/%s/tile1", gpu.address);
    PB_EACH (name, names) {
        gpu.has_driver = true;
        two_tiles |= pb_equal(gpu.arch, "pvc") &&
                     pb_sys_has(root, PCI "/%s/drm/%s/gt/gt1", gpu.address, *name);
        if (pb_after(*name, "renderD"))
            gpu.reachable = pb_sys_may_open(root, "dri/%s", *name);
    }
    PB_PUSH(*gpus, gpu);
    if (two_tiles && !pb_equal(getenv("ZE_FLAT_DEVICE_HIERARCHY"), "COMPOSITE"))
        PB_PUSH(*gpus, gpu);
}

/* Finds Intel's cards, and other vendors' cards whose compute driver is not loaded. */
static void list_on_the_bus(const char *root, pb_gpus *gpus)
{
    PB_AUTO(pb_cards) cards = pb_cards_list(root);
    PB_EACH (card, cards) {
        if (gpus->count && gpus->items[0].vendor != card->vendor)
            continue;
        if (card->vendor == PB_VENDOR_INTEL)
            add_intel_card(root, at_address(root, card->address, card->vendor), gpus);
        else if (!card->is_vga) /* a VGA card without a compute driver is for the console */
            PB_PUSH(*gpus, at_address(root, card->address, card->vendor));
    }
}

static bool any_is_reachable(const pb_gpus *gpus)
{
    PB_EACH (gpu, *gpus)
        if (gpu->reachable)
            return true;
    return false;
}

void pb_gpus_list(const char *root, pb_gpus *gpus)
{
    list_nvidia(root, gpus);
    if (any_is_reachable(gpus))
        return;
    PB_AUTO(pb_gpus) amd = {0};
    pb_gpus_list_amd(root, &amd);
    if (!gpus->count || any_is_reachable(&amd)) {
        gpus->count = 0;
        PB_EACH (gpu, amd)
            PB_PUSH(*gpus, *gpu);
    }
    if (!gpus->count)
        list_on_the_bus(root, gpus);
}

void pb_gpus_release(pb_gpus *gpus)
{
    free(gpus->items);
    *gpus = (pb_gpus){0};
}

long pb_gpu_numa_node(const char *root, const pb_gpu *gpu)
{
    return *gpu->address ? pb_sys_number(root, PCI "/%s/numa_node", gpu->address) : -1;
}

char *pb_gpu_driver_version(const char *root, pb_vendor vendor)
{
    static const char *const modules[] = {"amdgpu", "nvidia", "i915"};
    char *version = pb_sys_read(root, "sys/module/%s/version", modules[vendor]);
    if (version || vendor != PB_VENDOR_NVIDIA)
        return version;
    /* NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  580.65.06  Release Build ... */
    PB_AUTO_FREE char *text = pb_sys_read(root, NVIDIA "/version");
    PB_AUTO(pb_strings) words = pb_split(text ?: "", " \n");
    PB_EACH (word, words)
        if (pb_only(*word, PB_DIGITS "."))
            return pb_copy(*word);
    return NULL;
}
