#include "build/stack/gpu_stack.h"

#include "build/packages/installed_python.h"
#include "build/stack/survey.h"
#include "core/progress.h"
#include "gpu/fit.h"

/* Raise this when the same image would give another survey. */
#define SURVEY_FORMAT "1"

int pb_gpu_stack_attach(pb_step *step)
{
    const pb_build *build = step->build;
    bool amd = false, nvidia = false;
    PB_EACH (arch, build->arch) {
        amd |= arch->vendor == PB_VENDOR_AMD;
        nvidia |= arch->vendor == PB_VENDOR_NVIDIA;
    }
    if (!amd && !nvidia)
        return 0;
    if (!(step->survey_env = pb_image_search_paths(build)))
        return -1;
    /* A survey lists every GPU, so the archs themselves are no input. */
    PB_AUTO_FREE char *env = pb_strings_join(step->survey_env, "\n");
    pb_step_input(step, "survey", SURVEY_FORMAT " %s%s%s", amd ? "AMD " : "",
                  nvidia ? "NVIDIA " : "", pb_digest_of_text(env).text);
    return 0;
}

int pb_gpu_stack_survey(pb_step *step)
{
    return step->survey_env ? pb_record_set(step->record, &pb_field_survey, pb_survey_make(step))
                            : 0;
}

static const json_t *survey_of(const pb_step *step)
{
    return step->survey_env ? pb_record_get(step->record, &pb_field_survey) : NULL;
}

/* A generic AMD target stands for several processors, and is supported if one of them is. */
static bool lists(const json_t *gpus, const pb_arch *arch)
{
    PB_AUTO_FREE char *wanted = pb_code_processor(arch->name);
    PB_JSON_EACH (name, gpus) {
        pb_arch gpu = {arch->vendor};
        snprintf(gpu.name, sizeof gpu.name, "%s", json_string_value(name) ?: "");
        PB_AUTO_FREE char *processor = pb_code_processor(gpu.name);
        if (pb_equal(processor, wanted) || (strstr(wanted, "generic") && pb_code_fit(wanted, &gpu)))
            return true;
    }
    return false;
}

static pb_vendor vendor_of(const json_t *part)
{
    return pb_equal(pb_json_text(part, "vendor"), "amd") ? PB_VENDOR_AMD : PB_VENDOR_NVIDIA;
}

static json_t *new_row(const pb_build *build, json_t *part)
{
    json_t *row = json_copy(part), *runs_on = json_object_get(part, "runs_on");
    if (!runs_on)
        return row;
    json_t *missing = pb_json_member(row, "missing", json_array());
    PB_EACH (arch, build->arch)
        if (arch->vendor == vendor_of(part) && !lists(runs_on, arch))
            json_array_append_new(lists(json_object_get(part, "ptx_on"), arch)
                                      ? pb_json_member(row, "only_ptx", json_array())
                                      : missing,
                                  json_string(arch->name));
    return row;
}

static json_t *new_rows(const pb_step *step)
{
    json_t *rows = json_array();
    PB_JSON_EACH (part, json_object_get(survey_of(step), "parts"))
        json_array_append_new(rows, new_row(step->build, part));
    return rows;
}

void pb_gpu_stack_summarise(const pb_build *build, json_t *object)
{
    PB_EACH (step, build->steps) {
        PB_AUTO_JSON json_t *rows = new_rows(*step);
        PB_JSON_EACH (row, rows) {
            json_object_del(row, "runs_on");
            json_object_del(row, "ptx_on");
        }
        if (json_array_size(rows))
            json_object_set(object, "stack", rows);
    }
}

static char *listed(const json_t *row, const char *key)
{
    PB_AUTO(pb_strings) names = pb_json_to_strings(json_object_get(row, key));
    return pb_strings_join(&names, ", ");
}

static void print_row(const json_t *row)
{
    const char *from = pb_json_text(row, "from");
    PB_AUTO_FREE char *subject =
        pb_format("%s%s%s%s", pb_json_text(row, "name") ?: "", from ? ", from " : "",
                  pb_equal(from, "base") ? "the base" : from ?: "", from ? "," : "");
    PB_AUTO_FREE char *missing = listed(row, "missing");
    PB_AUTO_FREE char *only_ptx = listed(row, "only_ptx");
    if (!json_object_get(row, "missing"))
        pb_say("verify: warning: %s does not show which GPUs it can use, and is not checked",
               subject);
    else if (*missing)
        pb_say("verify: warning: %s cannot use %s\n  %s", subject, missing,
               pb_json_text(row, "cure") ?: "");
    else if (!*only_ptx)
        pb_say("verify: %s supports every %s arch", subject,
               vendor_of(row) == PB_VENDOR_AMD ? "AMD" : "NVIDIA");
    if (*only_ptx)
        pb_say("verify: warning: %s has only PTX for %s, which the driver must compile first",
               subject, only_ptx);
}

void pb_gpu_stack_print(const pb_step *step)
{
    const json_t *survey = survey_of(step);
    PB_AUTO_JSON json_t *rows = new_rows(step);
    PB_JSON_EACH (row, rows)
        print_row(row);
    const char *fault = pb_json_text(json_object_get(survey, "torch"), "fault");
    if (fault)
        pb_say("verify: warning: the image's python3 cannot import torch here: %s", fault);
    if (pb_json_text(survey, "no_rdma"))
        pb_say("verify: warning: %s", pb_json_text(survey, "no_rdma"));
}

void pb_gpu_stack_add_to_build_record(const pb_step *step, json_t *record)
{
    const json_t *survey = survey_of(step), *torch = json_object_get(survey, "torch");
    if (json_array_size(json_object_get(survey, "parts")))
        json_object_set_new(record, "stack", new_rows(step));
    pb_json_set_text(record, "no_rdma", pb_json_text(survey, "no_rdma"));
    for (const char *const *key = PB_ARGV("version", "site", "distribution"); torch && *key; key++)
        pb_json_set_text(pb_json_member(record, "torch", json_object()), *key,
                         pb_json_text(torch, *key));
    /* The driver must be new enough for PyTorch's CUDA too. */
    long cuda = strtol(pb_json_text(torch, "cuda") ?: "0", NULL, 10);
    if (cuda > strtol(pb_json_text(record, "cuda") ?: "0", NULL, 10))
        json_object_set_new(record, "cuda", json_sprintf("%ld", cuda));
}
