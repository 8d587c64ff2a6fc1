#include "build/finish/finish.h"

#include "build/finish/merge.h"
#include "build/finish/shared_libraries.h"
#include "build/packages/dpkg_status.h"
#include "build/packages/packages.h"
#include "build/packages/python_check.h"
#include "build/packages/recipe_runner.h"
#include "build/runner.h"

static int make(pb_step *step)
{
    const pb_files *files = step->detail;
    PB_TRY(pb_merge_check(step->build));
    bool python = files->has_python_metadata;
    for (size_t i = 1; i < step->below.count; i++)
        python |= json_is_true(pb_record_get(step->below.items[i]->record, &pb_field_python));
    if (python)
        PB_TRY(pb_python_check(step));
    PB_AUTO(pb_runner) runner = {0};
    PB_TRY(pb_runner_open_without_ldconfig(&runner, step, &step->below));
    pb_layer_rules rules = {.keep_linker_cache = true};
    PB_TRY(pb_dpkg_status_write(&step->below, &runner.sandbox.stack, runner.sandbox.upper));
    PB_TRY(pb_runner_ldconfig(&runner, true));
    PB_TRY(pb_shared_libraries_check(step->build, &runner));
    return pb_runner_commit(&runner, &rules);
}

void pb_finish_add(pb_build *build, const pb_files *files)
{
    static const pb_step_kind kind = {.make = make, .accept = pb_python_check_accept};
    pb_steps below = build->shipped;
    below.count -= files->step && !files->has_libraries && !files->has_python_metadata;
    if (below.count == 1)
        return;
    pb_step *step = pb_step_new(build, "finish", &kind, &below, true);
    step->detail = (void *)files;
    pb_step_input_env(step, &build->base_env);
    PB_AUTO(pb_hasher) order = {0};
    PB_EACH (component, build->recipe->shipped) {
        pb_hasher_add(&order, (*component)->follows, build->recipe->components.count);
        PB_EACH (need, (*component)->needs)
            pb_hasher_printf(&order, "%s", (*need)->name.text);
    }
    pb_step_input(step, "component_order", "%s", pb_hasher_finish(&order).text);
    PB_EACH (component, build->recipe->shipped)
        PB_EACH (pattern, (*component)->optional_libraries)
            pb_step_input(step,
                          pb_build_text(build, "optional_library %s of %s", pattern->text,
                                        (*component)->name.text),
                          "true");
    PB_EACH (lower, step->below)
        if (pb_package_step_of(*lower) && pb_package_step_of(*lower)->set->pip_no_deps)
            pb_step_input(step, pb_build_text(build, "pip_no_deps %s", (*lower)->name), "true");
}
