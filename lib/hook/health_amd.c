/* Reads AMD GPU health from sysfs. It skips xgmi_error, because reading that file clears it. */
#include "core/sysroot.h"
#include "hook/facts.h"
#include "hook/health.h"

#define RAS PB_PCI_DEVICES "/%s/ras"

enum { XGMI_LINK_TYPE = 11, MANY_RETIRED_PAGES = 64 };

static long field(const char *text, const char *key)
{
    return strtol(pb_sys_field(text, key) ?: "0", NULL, 10);
}

/* A block's file is NAME_err_count or aca_NAME. It counts since the driver was loaded. */
static void check_error_counts(pb_health *health, pb_health_device *device)
{
    PB_AUTO(pb_strings) files = pb_sys_list(health->root, RAS, device->name);
    PB_AUTO_CLOSE int folder = pb_sys_folder(health->root, RAS, device->name);
    long uncorrected = -1, corrected = -1;
    PB_EACH (file, files) {
        const char *block = pb_after(*file, "aca_");
        if (pb_ends_with(*file, "_err_count"))
            block = pb_node_text(health->node, "%.*s", (int)(strlen(*file) - strlen("_err_count")),
                                 *file);
        PB_AUTO_FREE char *text = block ? pb_sys_read_in(folder, *file) : NULL;
        if (!block || !pb_sys_field(text, "ue:"))
            continue;
        long errors = field(text, "ue:");
        bool is_link = pb_after(block, "xgmi") || pb_after(block, "pcie");
        uncorrected = PB_MAX(uncorrected, 0) + (is_link ? 0 : errors);
        corrected = PB_MAX(corrected, 0) + (is_link ? 0 : field(text, "ce:"));
        if (errors && is_link)
            pb_health_add_finding(health, PB_HEALTH_WARNING, "gpu_links", device,
                                  "has had %ld uncorrected errors on its %s links", errors,
                                  *block == 'x' ? "xGMI" : "PCIe");
        else if (errors)
            pb_health_add_finding(
                health, PB_HEALTH_BROKEN, "ecc", device,
                "has had %ld uncorrected ECC errors in its block %s; reboot the node", errors,
                block);
        else if (field(text, "de:"))
            pb_health_add_finding(health, PB_HEALTH_WARNING, "ecc", device,
                                  "has had %ld deferred ECC errors in its block %s",
                                  field(text, "de:"), block);
    }
    pb_health_set_counter(device, "ecc_uncorrected", uncorrected);
    pb_health_set_counter(device, "ecc_corrected", corrected);
    if (uncorrected < 0)
        pb_strings_addf(&health->unchecked, "ECC errors of GPU %s: the driver gives no counts",
                        device->name);
}

/* A line is "PAGE : SIZE : FLAG", where the flag is R (retired), P (pending) or F (failed). */
static void check_bad_pages(pb_health *health, pb_health_device *device)
{
    PB_AUTO_FREE char *text = pb_sys_read(health->root, RAS "/gpu_vram_bad_pages", device->name);
    if (!text)
        return;
    PB_AUTO(pb_strings) lines = pb_split(text, "\n");
    long pending = 0, failed = 0;
    PB_EACH (line, lines) {
        pending += pb_ends_with(*line, " P");
        failed += pb_ends_with(*line, " F");
    }
    pb_health_set_counter(device, "retired_pages", (long)lines.count);
    if (failed)
        pb_health_add_finding(health, PB_HEALTH_BROKEN, "retired_memory", device,
                              "has %ld bad pages that could not be retired; reboot the node",
                              failed);
    else if (pending)
        pb_health_add_finding(health, PB_HEALTH_WARNING, "retired_memory", device,
                              "has %ld bad pages that wait to be retired", pending);
    else if (lines.count >= MANY_RETIRED_PAGES)
        pb_health_add_finding(health, PB_HEALTH_WARNING, "retired_memory", device,
                              "has %zu or more retired pages", lines.count);
}

/* xgmi_num_links has a hex number for each peer. Older kernels show only which peers are reached.
 */
static long count_links(const pb_health *health, const pb_health_device *device)
{
    PB_AUTO_FREE char *text =
        pb_sys_read(health->root, PB_PCI_DEVICES "/%s/xgmi_num_links", device->name);
    PB_AUTO(pb_strings) peers = pb_split(text ?: "", " ");
    long count = 0;
    PB_EACH (peer, peers)
        count += strtol(*peer, NULL, 16);
    if (text || !device->gpu)
        return text ? count : -1;
    PB_AUTO(pb_strings)
    links = pb_sys_list(health->root, PB_KFD_NODES "/%ld/io_links", device->gpu->kfd_node);
    PB_EACH (link, links) {
        PB_AUTO_FREE char *about = pb_sys_read(
            health->root, PB_KFD_NODES "/%ld/io_links/%s/properties", device->gpu->kfd_node, *link);
        if (!about)
            return -1;
        count += field(about, "type") == XGMI_LINK_TYPE;
    }
    return links.count ? count : -1;
}

void pb_health_check_amd(pb_health *health)
{
    PB_EACH (device, health->devices) {
        if (device->card->vendor != PB_VENDOR_AMD || !device->works)
            continue;
        check_error_counts(health, device);
        check_bad_pages(health, device);
        long links = count_links(health, device);
        if (links >= 0)
            pb_fact_set(device->traits, "gpu.links", "%ld", links);
    }
}
