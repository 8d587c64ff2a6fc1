#include "report/internal.h"

#include "build/checks/checks.h"
#include "build/component/artifact_collect.h"
#include "build/component/build_record.h"
#include "build/component/component.h"
#include "build/component/verification.h"
#include "build/log_excerpt.h"
#include "build/stack/gpu_stack.h"
#include "core/process.h"
#include "gpu/host.h"
#include "ops/stage.h"

#include <iconv.h>
#include <sys/utsname.h>
#include <time.h>

enum { REPORT_FORMAT = 1, TAIL_LINES = 100 };

/* A log may hold any bytes, and JSON only UTF-8. */
static void set_log_text(json_t *object, const char *key, const pb_strings *lines)
{
    PB_AUTO_FREE char *text = pb_strings_join(lines, "\n");
    size_t left = strlen(text), room = left;
    PB_AUTO_FREE char *valid = pb_alloc(room + 1);
    iconv_t converter = iconv_open("UTF-8//IGNORE", "UTF-8");
    iconv(converter, &(char *){text}, &left, &(char *){valid}, &room);
    iconv_close(converter);
    pb_json_set_text(object, key, valid);
}

/* Drops the error's quotation of the log if the report has the longer tail. */
static void set_error(json_t *object, const char *message, bool has_tail)
{
    PB_AUTO(pb_strings) all = pb_split(message ?: "", "\n");
    PB_AUTO(pb_strings) lines = {0};
    PB_EACH (line, all)
        if (!has_tail || !pb_after(*line, "  | "))
            pb_strings_add(&lines, *line);
    if (lines.count)
        set_log_text(object, "error", &lines);
}

static json_t *milliseconds(double seconds)
{
    return json_real((double)(int64_t)(seconds * 1000) / 1000);
}

static json_t *gather_steps(const pb_build *build)
{
    json_t *steps = pb_build_step_statuses(build);
    PB_JSON_EACH (entry, steps) {
        const pb_step *step = build->steps.items[entry_index];
        if (step->began > 0)
            json_object_set_new(entry, "start", milliseconds(step->began - build->began));
        bool failed = step->status == PB_FAILED;
        PB_AUTO(pb_strings)
        tail =
            failed && step->log_path ? pb_log_excerpt(step->log_path, TAIL_LINES) : (pb_strings){0};
        set_error(entry, step->error, tail.count);
        if (tail.count)
            set_log_text(entry, "log_tail", &tail);
        if (step->kind == &pb_test_kind &&
            json_object_size(pb_record_get(step->record, &pb_field_suites)))
            json_object_set_new(entry, "tests", pb_test_step_summary(step, step->record));
    }
    return steps;
}

static json_t *gather_components(const pb_build *build)
{
    json_t *components = json_array();
    PB_EACH (step, build->components) {
        json_t *entry = pb_component_build_record(*step);
        if (!pb_step_is_in_image(*step))
            json_object_set_new(entry, "ship", json_false());
        if (json_array_size(pb_record_get((*step)->record, &pb_field_device_code)) ||
            json_array_size(pb_record_get((*step)->record, &pb_field_artifact_code)))
            json_object_set_new(entry, "device_code", pb_component_verdict(*step));
        json_array_append_new(components, entry);
    }
    PB_EACH (step, build->steps) {
        json_t *verdict = pb_verify_verdict(*step);
        if (verdict && build->recipe)
            json_array_append_new(components, json_pack("{s:s, s:O, s:o}", "name",
                                                        pb_path_name(build->recipe->dockerfile),
                                                        "arch", json_object_get(verdict, "arch"),
                                                        "device_code", verdict));
    }
    return components;
}

static json_t *gather_layers(const pb_build *build)
{
    json_t *layers = json_array();
    json_int_t base = 0;
    if (build->base)
        PB_EACH (layer, build->base->image.layers)
            base += layer->size;
    if (base)
        json_array_append_new(layers, json_pack("{s:s, s:I}", "name", "base", "bytes", base));
    PB_EACH (step, build->steps) {
        PB_AUTO_JSON json_t *all =
            pb_record_layers(pb_step_is_in_image(*step) ? (*step)->record : NULL);
        PB_JSON_EACH (layer, all) {
            const char *part = pb_json_text(layer, "name");
            json_array_append_new(layers,
                                  json_pack("{s:s++, s:O}", "name", (*step)->name, part ? ":" : "",
                                            part ?: "", "bytes", json_object_get(layer, "size")));
        }
    }
    return layers;
}

static void set_field(json_t *object, const char *key, const char *path, const char *label)
{
    PB_AUTO(pb_buffer) text = {0};
    pb_file_read(path, 16 << 20, &text);
    const char *line = strstr(pb_buffer_text(&text), label);
    const char *value =
        line ? line + strlen(label) + strspn(line + strlen(label), "\t :\"") : "unknown";
    PB_AUTO_FREE char *copy = pb_copy_n(value, strcspn(value, "\"\n"));
    pb_json_set_text(object, key, copy);
}

static json_t *gather_host(void)
{
    struct utsname system;
    uname(&system);
    json_t *host = json_object();
    pb_json_set_text(host, "name", system.nodename);
    set_field(host, "os", "/etc/os-release", "PRETTY_NAME=");
    pb_json_set_text(host, "kernel", system.release);
    set_field(host, "cpu", "/proc/cpuinfo", "model name");
    json_object_set_new(host, "cores", json_integer(pb_core_count()));
    json_object_set_new(host, "memory", json_integer((json_int_t)pb_memory_limit()));
    json_object_set_new(host, "gpus", pb_host_gpus());
    return host;
}

json_t *pb_report_gather(const pb_build *build, int exit_code, const char *digest)
{
    double seconds = pb_now() - build->began;
    pb_time_text started = pb_utc_time(time(NULL) - (time_t)seconds);
    PB_AUTO(pb_strings) arch = {0};
    pb_arch_list_spell(&build->arch, "all", &arch);
    json_t *report = json_pack("{s:i, s:s, s:s?, s:s, s:s, s:o, s:o}", "report", REPORT_FORMAT,
                               "result", exit_code ? "failed" : "passed", "digest", digest,
                               "version", PB_VERSION, "started", started.text, "seconds",
                               milliseconds(seconds), "arch", pb_json_from_strings(&arch));
    pb_json_set_text(report, "name",
                     build->recipe ? build->recipe->name.text : build->options->recipe);
    pb_json_set_text(report, "recipe", build->options->recipe ?: build->options->dockerfile.file);
    pb_json_set_text(report, "platform", build->platform->name);
    pb_json_set_text(report, "prefix", build->options->installed_at);
    set_error(report, build->error, false);
    json_object_set_new(report, "host", gather_host());
    json_object_set_new(report, "steps", gather_steps(build));
    json_object_set_new(report, "components", gather_components(build));
    json_object_set_new(report, "layers", gather_layers(build));
    pb_gpu_stack_summarise(build, report);
    json_object_set_new(report, "pins",
                        build->lock ? json_deep_copy(pb_lock_pins(build->lock)) : json_object());
    pb_error_clear();
    return report;
}
