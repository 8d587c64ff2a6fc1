/* Lays out a build's report as blocks. */
#include "report/internal.h"

#include "core/progress.h"
#include "gpu/verdict.h"

static json_t *new_table(const char *const *heading)
{
    json_t *table = json_array();
    pb_table_add_row(table, heading);
    return table;
}

static const char *text_of(const json_t *object, const char *key)
{
    return pb_json_text(object, key) ?: "";
}

static long long number_of(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

char *pb_report_duration(const json_t *object)
{
    double seconds = json_number_value(json_object_get(object, "seconds"));
    long whole = (long)seconds;
    return seconds < 120    ? pb_format("%.1f s", seconds)
           : seconds < 7200 ? pb_format("%ld min %ld s", whole / 60, whole % 60)
                            : pb_format("%ld h %ld min", whole / 3600, whole / 60 % 60);
}

static json_t *summary(const json_t *report)
{
    const json_t *host = json_object_get(report, "host");
    json_t *facts = json_array();
    PB_AUTO_FREE char *duration = pb_report_duration(report);
    PB_AUTO(pb_strings) archs = pb_json_to_strings(json_object_get(report, "arch"));
    PB_AUTO_FREE char *arch = pb_strings_join(&archs, ", ");
    PB_AUTO_FREE char *system = pb_format("%s: %s, Linux %s", text_of(host, "name"),
                                          text_of(host, "os"), text_of(host, "kernel"));
    PB_AUTO_FREE char *size =
        pb_format("%s, %lld cores, %s", text_of(host, "cpu"), number_of(host, "cores"),
                  pb_human_size(number_of(host, "memory")).text);
    const char *const lines[][2] = {
        {"Result", text_of(report, "result")},
        {"Recipe", text_of(report, "recipe")},
        {"Digest", text_of(report, "digest")},
        {"Prefix", text_of(report, "prefix")},
        {"GPU archs", arch},
        {"Started", text_of(report, "started")},
        {"Duration", duration},
        {"primusbuild", text_of(report, "version")},
        {"Host", system},
        {"CPU", size},
        {"GPUs", json_array_size(json_object_get(host, "gpus")) ? "" : "none"}};
    for (size_t i = 0; i < PB_COUNT(lines); i++)
        if (*lines[i][1])
            PB_ROW(facts, lines[i][0], lines[i][1]);
    PB_JSON_EACH (gpu, json_object_get(host, "gpus")) {
        PB_AUTO_FREE char *label = pb_format("GPU %zu", gpu_index);
        PB_AUTO_FREE char *about = pb_format("%s, %s, driver %s", text_of(gpu, "name"),
                                             text_of(gpu, "arch"), text_of(gpu, "driver"));
        PB_ROW(facts, label, about);
    }
    return facts;
}

static void add_tests(json_t *blocks, const char *step, const json_t *tests)
{
    json_t *facts = json_array(), *table = new_table(PB_ARGV("suite", "test"));
    for (const char *const *key = PB_ARGV("passed", "failed", "skipped", "excluded", "budget");
         *key; key++) {
        PB_AUTO_FREE char *count = pb_format("%lld", number_of(tests, *key));
        PB_ROW(facts, *key, count);
    }
    PB_ROW(facts, "budget for", text_of(tests, "budget_for"));
    const char *suite;
    json_t *cases;
    json_object_foreach (json_object_get(tests, "failures"), suite, cases)
        PB_JSON_EACH (name, cases)
            PB_ROW(table, suite, json_string_value(name));
    PB_JSON_EACH (name, json_object_get(tests, "unstarted"))
        PB_ROW(table, json_string_value(name), "(did not run)");
    pb_blocks_add(blocks, "facts", facts, "Tests", step);
    pb_blocks_add(blocks, "table", table, "Failed tests", step);
}

static void add_pins(json_t *blocks, const json_t *report)
{
    json_t *sources = new_table(PB_ARGV("for", "source", "asked", "pin"));
    json_t *packages = new_table(PB_ARGV("for", "package", "version"));
    const char *owner;
    json_t *pins;
    json_object_foreach (json_object_get(report, "pins"), owner, pins)
        PB_JSON_EACH (pin, pins) {
            const json_t *request = json_object_get(pin, "for");
            const char *kind = text_of(request, "kind");
            const char *pinned = pb_json_text(pin, "commit") ?: pb_json_text(pin, "sha256") ?: pb_json_text(pin, "digest");
            if (pinned)
                PB_ROW(sources, owner, pb_json_text(request, kind) ?: text_of(request, "base"),
                       text_of(request, "ref"), pinned);
            PB_JSON_EACH (package, json_object_get(pin, "packages"))
                PB_ROW(packages, pb_equal(kind, "debian") ? owner : kind, text_of(package, "name"),
                       text_of(package, "version"));
        }
    json_t *patches = new_table(PB_ARGV("component", "patch", "sha256"));
    PB_JSON_EACH (component, json_object_get(report, "components"))
        PB_JSON_EACH (patch, json_object_get(component, "patches"))
            PB_ROW(patches, text_of(component, "name"), text_of(patch, "file"),
                   text_of(patch, "sha256"));
    pb_blocks_add(blocks, "table", sources, "Pins", "");
    pb_blocks_add(blocks, "table", patches, "Patches", "");
    pb_blocks_add(blocks, "table", packages, "Packages", "");
}

static void add_stack(json_t *blocks, const json_t *report)
{
    json_t *table = new_table(PB_ARGV("part", "from", "cannot use", "cure"));
    PB_JSON_EACH (part, json_object_get(report, "stack")) {
        PB_AUTO(pb_strings) archs = pb_json_to_strings(json_object_get(part, "missing"));
        PB_AUTO_FREE char *missing = pb_strings_join(&archs, ", ");
        PB_ROW(table, text_of(part, "name"), text_of(part, "from"),
               json_object_get(part, "missing") ? missing : "(not known)",
               archs.count ? text_of(part, "cure") : "");
    }
    pb_blocks_add(blocks, "table", table, "PyTorch and the GPU runtime", "");
}

static void add_layers(json_t *blocks, const json_t *report)
{
    json_t *table = new_table(PB_ARGV("layer", "to pull")), *sizes = json_array();
    PB_JSON_EACH (layer, json_object_get(report, "layers")) {
        PB_ROW(table, text_of(layer, "name"), pb_human_size(number_of(layer, "bytes")).text);
        json_array_append(sizes, json_object_get(layer, "bytes"));
    }
    pb_blocks_add_sized(blocks, table, sizes, "Sizes", "");
}

static void add_text(json_t *blocks, const json_t *object, const char *key, const char *title,
                     const char *subject)
{
    if (pb_json_text(object, key))
        pb_blocks_add(blocks, "text", json_incref(json_object_get(object, key)), title, subject);
}

json_t *pb_report_blocks(const json_t *report)
{
    json_t *blocks = json_array(), *steps = json_object_get(report, "steps");
    pb_blocks_add(blocks, "facts", summary(report), "Summary", "");
    add_text(blocks, report, "error", "Error", "");
    PB_JSON_EACH (step, steps) {
        add_text(blocks, step, "error", "Error", text_of(step, "name"));
        add_text(blocks, step, "log_tail", "End of the log", text_of(step, "name"));
    }
    if (json_array_size(steps))
        pb_blocks_add(blocks, "timeline", json_incref(steps), "Steps", "");
    PB_JSON_EACH (component, json_object_get(report, "components"))
        pb_blocks_add(blocks, "table", pb_verdict_table(json_object_get(component, "device_code")),
                      "Device code", text_of(component, "name"));
    add_stack(blocks, report);
    add_layers(blocks, report);
    PB_JSON_EACH (step, steps)
        if (json_object_get(step, "tests"))
            add_tests(blocks, text_of(step, "name"), json_object_get(step, "tests"));
    add_pins(blocks, report);
    return blocks;
}
