#include "hook/health.h"

#include "hook/facts.h"

pb_finding *pb_health_add_finding(pb_health *health, pb_severity severity, const char *check,
                                  const pb_health_device *device, const char *format, ...)
{
    PB_FORMAT_ARGUMENTS(text, format);
    pb_node *node = health->node;
    const char *message = !device
                              ? text
                              : pb_node_text(node, "%s %s %s", device->card ? "GPU" : "RDMA port",
                                             device->name, text);
    PB_PUSH(health->findings, (pb_finding){severity, check, device ? device->name : "",
                                           pb_node_redact(node, message), !device || device->used});
    return &health->findings.items[health->findings.count - 1];
}

pb_health_device *pb_health_add_device(pb_health *health, pb_health_device device)
{
    device.traits = json_object();
    device.counters = json_object();
    PB_PUSH(health->devices, device);
    return &health->devices.items[health->devices.count - 1];
}

void pb_health_set_counter(pb_health_device *device, const char *name, long value)
{
    if (value >= 0)
        json_object_set_new(device->counters, name, json_integer(value));
}

size_t pb_health_count(const pb_health *health, pb_severity severity)
{
    size_t count = 0;
    PB_EACH (finding, health->findings)
        count += finding->severity == severity;
    return count;
}

bool pb_trait_is_numeric(const char *name)
{
    return pb_ends_with(name, ".count") || pb_ends_with(name, ".pcie_width") ||
           pb_ends_with(name, ".links") || pb_ends_with(name, ".gbps");
}

/* The inventory keeps the minimum of a numeric trait, and every distinct value of any other. */
static void merge_trait(json_t *inventory, const char *name, const char *value)
{
    const char *before = pb_json_text(inventory, name);
    if (pb_trait_is_numeric(name)) {
        if (!before || strtod(value, NULL) < strtod(before, NULL))
            pb_fact_set(inventory, name, "%s", value);
        return;
    }
    PB_AUTO(pb_strings) values = pb_split(before ?: "", ",");
    if (!pb_strings_has(&values, value))
        pb_strings_add(&values, value);
    pb_strings_sort(&values);
    PB_AUTO_FREE char *all = pb_strings_join(&values, ",");
    pb_fact_set(inventory, name, "%s", all);
}

static void take_inventory(pb_health *health)
{
    size_t gpus = 0, ports = 0;
    PB_EACH (device, health->devices) {
        gpus += device->works && device->card;
        ports += device->works && device->port;
        const char *name;
        json_t *value;
        json_object_foreach (device->traits, name, value)
            merge_trait(health->inventory, name, json_string_value(value));
    }
    pb_fact_set(health->inventory, "gpu.count", "%zu", gpus);
    pb_fact_set(health->inventory, "rdma.count", "%zu", ports);
}

int pb_health_examine(pb_health *health, pb_node *node, bool with_vendor_tool)
{
    *health = (pb_health){node, node->options->sysroot,
                          pb_node_redact(node, pb_getenv("SLURMD_NODENAME") ?: node->host),
                          pb_node_hardware(node), .inventory = json_object()};
    PB_TRY(pb_health_check_gpus(health));
    pb_health_check_amd(health);
    const pb_cards *cards = &health->hardware->cards;
    if (cards->count && cards->items[0].vendor == PB_VENDOR_NVIDIA && with_vendor_tool)
        pb_health_query_nvidia_smi(health);
    else if (cards->count && cards->items[0].vendor == PB_VENDOR_NVIDIA)
        pb_strings_add(&health->unchecked,
                       "ECC errors, retired memory and NVLink: nvidia-smi was not asked");
    pb_health_compare_gpu_links(health);
    pb_health_check_rails(health);
    pb_health_check_pcie(health);
    take_inventory(health);
    return 0;
}

void pb_health_release(pb_health *health)
{
    PB_EACH (device, health->devices) {
        json_decref(device->traits);
        json_decref(device->counters);
    }
    free(health->devices.items);
    free(health->findings.items);
    json_decref(health->inventory);
    pb_strings_release(&health->unchecked);
}
