#include "build/finish.h"

#include "build/dpkg_status.h"
#include "build/job.h"
#include "build/merge.h"
#include "build/packages.h"
#include "build/python_check.h"
#include "sandbox/stack.h"

/* The files were placed before the components were built, and would hide their symlinks. */
static int check_file_folders(const pb_step *step)
{
    const pb_files *files = step->detail;
    PB_AUTO(pb_strings) seen = {0};
    PB_AUTO(pb_strings) real = {0};
    if (!files->step)
        return 0;
    PB_TRY(pb_steps_unpack(&files->step->below, &seen));
    PB_TRY(pb_steps_unpack(&files->step->below, &real));
    PB_TRY(pb_steps_unpack(&step->build->components, &real));
    PB_EACH (folder, files->folders) {
        PB_AUTO_FREE char *expected = NULL;
        PB_AUTO_FREE char *actual = NULL;
        free(pb_stack_find(&seen, *folder, &expected));
        free(pb_stack_find(&real, *folder, &actual));
        if (!pb_equal(expected, actual))
            return pb_fail("files writes to %s, which a component has made lead to /%s; name that "
                           "folder under \"to\"",
                           *folder, actual);
    }
    return 0;
}

static int make(pb_step *step)
{
    const pb_files *files = step->detail;
    PB_TRY(pb_merge_check(step->build));
    PB_TRY(check_file_folders(step));
    bool python = files->has_python_metadata;
    for (size_t i = 1; i < step->below.count; i++)
        python |= json_is_true(json_object_get(step->below.items[i]->record, "python"));
    if (python)
        PB_TRY(pb_python_check(step));
    PB_AUTO(pb_job) job = {0};
    PB_TRY(pb_job_open(&job, step, &step->below));
    PB_TRY(pb_dpkg_status_write(&step->below, &job.sandbox.stack, job.sandbox.upper));
    PB_TRY(pb_job_link_libraries(&job, true));
    return pb_job_commit(&job, &(pb_layer_rules){.keep_linker_cache = true});
}

void pb_finish_add(pb_build *build, const pb_files *files)
{
    static const pb_step_kind kind = {.make = make};
    pb_steps below = build->shipped;
    below.count -= files->step && !files->has_libraries && !files->has_python_metadata;
    if (below.count == 1)
        return;
    pb_step *step = pb_step_new(build, "finish", &kind, &below, true);
    step->detail = (void *)files;
    pb_step_input_env(step, &build->base_env);
    PB_AUTO_FREE char *folders = pb_strings_join(&files->folders, ", ");
    pb_step_input(step, "the folders of files", "%s", folders);
    PB_AUTO(pb_hasher) order = {0};
    PB_EACH (component, build->recipe->components)
        pb_hasher_add(&order, (*component)->follows, build->recipe->components.count);
    pb_step_input(step, "the order of components", "%s", pb_hasher_finish(&order).text);
    PB_EACH (lower, step->below)
        if (pb_package_step_of(*lower) && pb_package_step_of(*lower)->set->pip_no_deps)
            pb_step_input(step, pb_build_text(build, "pip_no_deps of %s", (*lower)->name), "true");
}
