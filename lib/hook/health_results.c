/* A node's health as JSON, and in Prometheus's text format. */
#include "core/file.h"
#include "hook/health.h"

#include <time.h>

enum { RESULT_FORMAT = 1 };

static const char *const severities[] = {"warning", "broken"};

/* A driver's message or a file's name may hold bytes that JSON cannot. */
static json_t *text_of(const char *text)
{
    json_t *valid = json_string(text);
    if (valid)
        return valid;
    PB_AUTO_FREE char *ascii = pb_copy(text);
    for (char *c = ascii; *c; c++)
        if (*c & 0x80)
            *c = '?';
    return json_string(ascii);
}

static json_t *texts_of(json_t *object)
{
    json_t *texts = json_object(), *value;
    const char *name;
    json_object_foreach (object, name, value)
        json_object_set_new(texts, name, text_of(json_string_value(value)));
    return texts;
}

json_t *pb_health_json(const pb_health *health)
{
    json_t *findings = json_array(), *devices = json_array(), *unchecked = json_array();
    PB_EACH (one, health->findings)
        json_array_append_new(findings,
                              json_pack("{s:s, s:s, s:o, s:o}", "severity",
                                        severities[one->severity], "check", one->check, "device",
                                        text_of(one->device), "message", text_of(one->message)));
    PB_EACH (one, health->devices)
        json_array_append_new(devices,
                              json_pack("{s:s, s:o, s:b, s:o, s:O}", "kind", one->kind, "name",
                                        text_of(one->name), "works", one->works, "traits",
                                        texts_of(one->traits), "counters", one->counters));
    PB_EACH (one, health->unchecked)
        json_array_append_new(unchecked, text_of(*one));
    const char *status = pb_health_count(health, PB_HEALTH_BROKEN) ? "broken"
                         : health->findings.count                  ? "warning"
                                                                   : "healthy";
    return json_pack("{s:i, s:o, s:s, s:s, s:o, s:o, s:o, s:o}", "health", RESULT_FORMAT, "host",
                     text_of(health->host), "time", pb_utc_time(time(NULL)).text, "status", status,
                     "findings", findings, "inventory", texts_of(health->inventory), "devices",
                     devices, "unchecked", unchecked);
}

static void add_family(pb_buffer *text, const char *name, const char *help)
{
    pb_buffer_printf(text, "# HELP primusbuild_health_%s %s\n# TYPE primusbuild_health_%s gauge\n",
                     name, help, name);
}

/* `labels` holds names and values in turn. */
static void add_sample(pb_buffer *text, const char *name, const char *const *labels, double value)
{
    pb_buffer_printf(text, "primusbuild_health_%s", name);
    for (const char *const *label = labels; *label; label += 2) {
        pb_buffer_printf(text, "%c%s=\"", label == labels ? '{' : ',', label[0]);
        for (const char *c = label[1]; *c; c++)
            pb_buffer_printf(text, "%s%c", strchr("\\\"\n", *c) ? "\\" : "", *c == '\n' ? 'n' : *c);
        pb_buffer_printf(text, "\"");
    }
    pb_buffer_printf(text, "} %.15g\n", value);
}

static bool is_same_series(const pb_finding *a, const pb_finding *b)
{
    return a->severity == b->severity && pb_equal(a->check, b->check) &&
           pb_equal(a->device, b->device);
}

static void add_findings(pb_buffer *text, const pb_health *health)
{
    add_family(text, "findings", "Faults that were found, by check and device.");
    PB_EACH (one, health->findings) {
        int earlier = 0, count = 0;
        PB_EACH (other, health->findings) {
            count += is_same_series(one, other);
            earlier += other < one && is_same_series(one, other);
        }
        if (!earlier)
            add_sample(text, "findings",
                       PB_ARGV("host", health->host, "severity", severities[one->severity], "check",
                               one->check, "device", one->device),
                       count);
    }
}

static void add_metrics(pb_buffer *text, const pb_health *health)
{
    const char *host = health->host, *name;
    json_t *value;
    add_family(text, "ok", "1 unless something is surely broken.");
    add_sample(text, "ok", PB_ARGV("host", host), !pb_health_count(health, PB_HEALTH_BROKEN));
    add_family(text, "timestamp_seconds", "When the node was examined.");
    add_sample(text, "timestamp_seconds", PB_ARGV("host", host), (double)time(NULL));
    add_findings(text, health);
    add_family(text, "inventory",
               "The node's counts, and the least width, rate and links of its devices.");
    json_object_foreach (health->inventory, name, value)
        if (pb_trait_is_numeric(name))
            add_sample(text, "inventory", PB_ARGV("host", host, "name", name),
                       strtod(json_string_value(value), NULL));
    add_family(text, "device_errors",
               "The error counters of GPUs and ports, as their drivers give them.");
    PB_EACH (device, health->devices)
        json_object_foreach (device->counters, name, value)
            add_sample(text, "device_errors",
                       PB_ARGV("host", host, "device", device->name, "name", name),
                       json_number_value(value));
}

int pb_health_write_results(const pb_health *health, const char *dir)
{
    PB_TRY(pb_make_directories(dir));
    const char *host = pb_path_name(health->host);
    PB_AUTO_JSON json_t *result = pb_health_json(health);
    PB_TRY(pb_json_write(pb_node_text(health->node, "%s/%s.health.json", dir, host), result));
    PB_AUTO(pb_buffer) text = {0};
    add_metrics(&text, health);
    return pb_file_replace(pb_node_text(health->node, "%s/%s.health.prom", dir, host), text.data,
                           text.size);
}
