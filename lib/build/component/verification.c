#include "build/component/verification.h"

#include "build/component/artifact_collect.h"
#include "build/component/component.h"
#include "core/progress.h"
#include "gpu/device_code.h"
#include "gpu/verdict.h"

static json_t *verdict_on(const pb_step *step, const json_t *files, const pb_arch_list *arch,
                          bool allow_ptx)
{
    const pb_device_code_rules *given =
        &((pb_component_step *)step->detail)->component->device_code;
    PB_AUTO(pb_verdict_rules) rules = {arch, .allow_ptx = allow_ptx, given->required};
    PB_EACH (pattern, given->ignore)
        pb_strings_add(&rules.ignore, pattern->text);
    return pb_verdict_new(files, &rules);
}

json_t *pb_component_verdict(const pb_step *step)
{
    const pb_component_step *self = step->detail;
    PB_AUTO_JSON json_t *files = json_array();
    json_array_extend(files, pb_record_get(step->record, &pb_field_device_code));
    json_array_extend(files, pb_record_get(step->record, &pb_field_artifact_code));
    return verdict_on(step, files, &self->arch, self->component->device_code.allow_ptx);
}

bool pb_component_supports(const pb_step *step, pb_arch arch, bool allow_ptx)
{
    PB_AUTO_JSON json_t *verdict =
        verdict_on(step, pb_record_get(step->record, &pb_field_device_code),
                   &(pb_arch_list){&arch, 1}, allow_ptx);
    return json_is_true(json_object_get(verdict, "ok"));
}

static int hint_fix(const pb_component_step *self)
{
    PB_AUTO(pb_strings) given = {0};
    for (const char *const *name = PB_ARGV("PYTORCH_ROCM_ARCH", "TORCH_CUDA_ARCH_LIST"); *name;
         name++)
        if (pb_env_get(&self->env, *name))
            pb_strings_addf(&given, "%s=%s", *name, pb_env_get(&self->env, *name));
    PB_AUTO_FREE char *variables = pb_strings_join(&given, " and ");
    if (!given.count)
        return pb_hint("the build was given no arch; set gpu.arch");
    return pb_hint("the build was given %s; if it reads another variable, set that under `env`\n"
                   "if it is meant to be partial, narrow its `arch`, or list the file under "
                   "`device_code: {ignore: [...]}`",
                   variables);
}

int pb_component_verify(pb_step *step)
{
    PB_AUTO_JSON json_t *verdict = pb_component_verdict(step);
    PB_AUTO(pb_strings) faults = {0};
    pb_verdict_faults(verdict, &faults);
    size_t files = json_array_size(json_object_get(verdict, "files"));
    PB_JSON_EACH (name, json_object_get(verdict, "unchecked"))
        if (step->status == PB_BUILT)
            pb_say("%s: warning: Intel code is not read, so %s is not checked", step->name,
                   json_string_value(name));
    if (!faults.count) {
        if (files && step->status == PB_BUILT && json_array_size(json_object_get(verdict, "arch")))
            pb_verdict_announce(verdict, step->name);
        return 0;
    }
    (void)pb_verdict_fail(&faults);
    return hint_fix(step->detail);
}
