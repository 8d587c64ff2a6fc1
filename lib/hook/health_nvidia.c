/*
 * Reads what only NVML knows, through nvidia-smi. The static program cannot load a library, and a
 * child process can be abandoned when the driver hangs.
 */
#include "hook/facts.h"
#include "hook/health.h"
#include "hook/job.h"
#include "hook/watchdog.h"

#define CSV "--format=csv,noheader,nounits"

/* NVIDIA replaces a card from 60 retired pages on. */
enum { USUAL_SECONDS = 20, MOST_SECONDS = 60, OUTPUT_LIMIT = 1 << 20, MANY_RETIRED_PAGES = 60 };

static int keep_line(char *line, size_t size, void *lines)
{
    if (*(line = pb_trim(line)))
        pb_strings_add(lines, line);
    return 0;
}

/* Returns the exit status, or -1 after a warning. */
static int run_query(pb_health *health, const char *const *argv, pb_strings *lines)
{
    unsigned seconds = PB_MIN(health->node->options->timeout ?: USUAL_SECONDS, MOST_SECONDS);
    int status =
        pb_child_run(&(pb_child){argv, NULL, NULL, keep_line, lines, OUTPUT_LIMIT, seconds});
    if (status >= 0)
        return status;
    pb_health_add_finding(health, PB_HEALTH_WARNING, "vendor_tool", NULL,
                          "nvidia-smi gives no answer: %s", pb_error_message());
    pb_error_clear();
    return -1;
}

/* nvidia-smi prints a PCI address in upper case, with a domain of eight or four digits. */
static pb_health_device *device_in(pb_health *health, const char *text)
{
    PB_EACH (device, health->devices)
        if (strcasestr(text, device->name))
            return device;
    return NULL;
}

static pb_strings cells_of(const char *line)
{
    PB_AUTO(pb_strings) parts = pb_split(line, ",");
    pb_strings cells = {0};
    PB_EACH (part, parts)
        pb_strings_add(&cells, pb_trim(*part));
    return cells;
}

/* Drivers print a boolean as a number or as Yes and No. An unsupported field is [N/A], and gives
 * -1. */
static long number_of(const char *cell)
{
    return pb_only(cell, PB_DIGITS) ? strtol(cell, NULL, 10)
           : pb_equal(cell, "Yes")  ? 1
           : pb_equal(cell, "No")   ? 0
                                    : -1;
}

static void check_memory(pb_health *health, pb_health_device *device, char *const *cells)
{
    long errors = number_of(cells[1]), retired = number_of(cells[3]);
    retired += retired < 0 ? 0 : PB_MAX(number_of(cells[4]), 0);
    pb_health_set_counter(device, "ecc_uncorrected", errors);
    pb_health_set_counter(device, "retired_pages", retired);
    if (errors > 0)
        pb_health_add_finding(health, PB_HEALTH_BROKEN, "ecc", device,
                              "has had %ld uncorrected ECC errors; reset it, or reboot the node",
                              errors);
    if (number_of(cells[2]) > 0)
        pb_health_add_finding(health, PB_HEALTH_WARNING, "retired_memory", device,
                              "has bad pages that wait for a reset to be retired");
    else if (retired >= MANY_RETIRED_PAGES)
        pb_health_add_finding(health, PB_HEALTH_WARNING, "retired_memory", device,
                              "has %ld retired pages", retired);
}

/* `without_mig` gets the addresses of the GPUs that answer and do not use MIG, which turns NVLink
 * off. */
static int query_gpus(pb_health *health, pb_strings *without_mig)
{
    static const char query[] =
        "--query-gpu=pci.bus_id,ecc.errors.uncorrected.volatile.total,retired_pages.pending,"
        "retired_pages.sbe,retired_pages.dbe,mig.mode.current";
    PB_AUTO(pb_strings) lines = {0};
    PB_AUTO(pb_strings) named = {0};
    int status = run_query(health, PB_ARGV("nvidia-smi", query, CSV), &lines);
    PB_TRY(status);
    PB_EACH (line, lines) {
        pb_health_device *device = device_in(health, *line);
        PB_AUTO(pb_strings) cells = cells_of(*line);
        if (!device)
            continue;
        pb_strings_add(&named, device->name);
        if (strstr(*line, "Unable to determine") || strstr(*line, "GPU is lost") ||
            strstr(*line, "requires reset")) {
            pb_health_add_finding(health, PB_HEALTH_BROKEN, "gpu_lost", device,
                                  "does not answer; nvidia-smi says: %s", *line);
        } else if (cells.count == 6) {
            check_memory(health, device, cells.items);
            if (!pb_equal(cells.items[5], "Enabled"))
                pb_strings_add(without_mig, device->name);
        }
    }
    if (!named.count)
        return pb_health_add_finding(health, PB_HEALTH_WARNING, "vendor_tool", NULL,
                                     "nvidia-smi tells of no GPU of this node; it says: %s",
                                     lines.count ? lines.items[0] : "nothing"),
               -1;
    PB_EACH (device, health->devices)
        if (!status && device->gpu && device->gpu->reachable &&
            !pb_strings_has(&named, device->name))
            pb_health_add_finding(health, PB_HEALTH_BROKEN, "gpu_lost", device,
                                  "is in the driver, and nvidia-smi does not list it; see dmesg");
    return 0;
}

/* From Ampere on, rows are remapped in place of pages being retired. */
static int query_remapped_rows(pb_health *health)
{
    static const char query[] = "--query-remapped-rows=gpu_bus_id,remapped_rows.uncorrectable,"
                                "remapped_rows.pending,remapped_rows.failure";
    PB_AUTO(pb_strings) lines = {0};
    int status = run_query(health, PB_ARGV("nvidia-smi", query, CSV), &lines);
    PB_TRY(status);
    if (status)
        pb_strings_addf(&health->unchecked, "remapped rows: nvidia-smi ends with status %d",
                        status);
    PB_EACH (line, lines) {
        pb_health_device *device = device_in(health, *line);
        PB_AUTO(pb_strings) cells = cells_of(*line);
        if (!device || cells.count != 4)
            continue;
        pb_health_set_counter(device, "remapped_rows", number_of(cells.items[1]));
        if (number_of(cells.items[3]) > 0)
            pb_health_add_finding(health, PB_HEALTH_BROKEN, "retired_memory", device,
                                  "has failed to remap a bad row of its memory; have it replaced");
        else if (number_of(cells.items[2]) > 0)
            pb_health_add_finding(health, PB_HEALTH_WARNING, "retired_memory", device,
                                  "has a bad row that waits for a reset to be remapped");
    }
    return 0;
}

static pb_health_device *device_of_uuid(pb_health *health, const pb_strings *without_mig,
                                        const char *line)
{
    PB_EACH (device, health->devices)
        if (pb_strings_has(without_mig, device->name) && device->gpu &&
            strstr(line, pb_node_text(health->node, "(UUID: %s)", device->gpu->uuid)))
            return device;
    return NULL;
}

/* "GPU 0: NAME (UUID: ...)" is followed by "Link 0: 26.562 GB/s" or "Link 0: <inactive>", by one
 * line that says that all are inactive, or on a model without NVLink by nothing. */
static void query_nvlinks(pb_health *health, const pb_strings *without_mig)
{
    PB_AUTO(pb_strings) lines = {0};
    int status = run_query(health, PB_ARGV("nvidia-smi", "nvlink", "--status"), &lines);
    if (status > 0)
        pb_strings_addf(&health->unchecked, "NVLink: nvidia-smi ends with status %d", status);
    pb_health_device *device = NULL;
    long active = 0;
    for (size_t i = 0; status >= 0 && i < lines.count; i++) {
        const char *line = lines.items[i];
        if (pb_after(line, "GPU ")) {
            device = device_of_uuid(health, without_mig, line);
            active = 0;
        } else if (device && (pb_after(line, "Link ") || strcasestr(line, "inactive"))) {
            active += strstr(line, "GB/s") != NULL;
            pb_fact_set(device->traits, "gpu.links", "%ld", active);
        }
    }
}

void pb_health_query_nvidia_smi(pb_health *health)
{
    bool any = false;
    PB_EACH (device, health->devices)
        any |= device->gpu && device->gpu->reachable;
    if (!any || !pb_node_find_program(health->node, "nvidia-smi"))
        return pb_strings_addf(&health->unchecked, "ECC errors, retired memory and NVLink: %s",
                               any ? "nvidia-smi is not on the PATH" : "no GPU can be opened");
    PB_AUTO(pb_strings) without_mig = {0};
    if (query_gpus(health, &without_mig) == 0 && query_remapped_rows(health) == 0)
        query_nvlinks(health, &without_mig);
}
