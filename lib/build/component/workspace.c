#include "build/component/workspace.h"

#include "build/component/artifact.h"
#include "build/component/host.h"
#include "build/component/parallelism.h"
#include "build/packages/cuda_wheels.h"
#include "build/packages/recipe_runner.h"
#include "sandbox/boundary.h"
#include "sandbox/stack.h"

/* The overlay is not mounted yet, so this copies the parent folders up by hand. */
int pb_workspace_make_folder(const pb_sandbox *sandbox, const char *place, char **dir)
{
    PB_AUTO_FREE char *resolved = NULL;
    free(pb_stack_find(&sandbox->stack, place, &resolved));
    PB_AUTO(pb_strings) parts = pb_split(resolved, "/");
    PB_AUTO(pb_buffer) path = {0};
    pb_buffer_printf(&path, "%s", sandbox->upper);
    PB_EACH (part, parts) {
        pb_buffer_printf(&path, "/%s", *part);
        PB_AUTO_FREE char *old =
            pb_stack_find(&sandbox->stack, path.data + strlen(sandbox->upper), NULL);
        struct stat status = {.st_mode = S_IFDIR | 0755};
        if (old && (lstat(old, &status) < 0 || !S_ISDIR(status.st_mode)))
            return pb_fail("%s leads through %s, which is no folder in the image", place,
                           path.data + strlen(sandbox->upper));
        if (mkdir(path.data, 0) < 0 || chmod(path.data, status.st_mode & 07777) < 0)
            return pb_fail_errno("cannot make %s", path.data);
    }
    *dir = pb_buffer_take(&path);
    return 0;
}

static const char *source_root(const pb_step *step, const pb_runner *runner, bool keep)
{
    const pb_build *build = step->build;
    const char *kept = ((const pb_component_step *)step->detail)->component->keep_at.text;
    if (!keep || !kept)
        return pb_runner_inside(runner, pb_build_text(build, PB_BUILD_FOLDER "/%s", step->name));
    if (!runner->sandbox.on_host || pb_path_within(kept, build->recipe->prefix))
        return kept;
    return pb_build_text(build, "%s%s", build->recipe->prefix, kept);
}

const char *pb_workspace_source(const pb_step *step, const pb_runner *runner, bool keep)
{
    const char *subdir = ((const pb_component_step *)step->detail)->component->subdir.text;
    return pb_pool_own(step->build->pool,
                       pb_path_join(source_root(step, runner, keep), subdir ?: ""));
}

const char *pb_workspace_objects(const pb_step *step, const pb_runner *runner)
{
    return pb_runner_inside(runner,
                            pb_build_text(step->build, PB_BUILD_FOLDER "/%s.build", step->name));
}

int pb_workspace_write(const pb_step *step, pb_runner *runner, bool keep, bool despite_patches)
{
    const pb_component_step *self = step->detail;
    const pb_component *component = self->component;
    const char *root = source_root(step, runner, keep);
    PB_AUTO_FREE char *dir = NULL;
    if (root == component->keep_at.text && !runner->sandbox.on_host)
        PB_TRY(pb_workspace_make_folder(&runner->sandbox, root, &dir));
    else
        PB_TRY(pb_boundary_clear_path(&runner->sandbox, root, &dir));
    PB_TRY(pb_sources_write(&self->sources, runner, dir));
    if (pb_sources_patch(&self->sources, runner, dir) < 0) {
        if (!despite_patches)
            return -1;
        pb_error_attribute(step->name);
        pb_error_report();
    }
    PB_AUTO_FREE char *start = pb_path_join(dir, component->subdir.text ?: "");
    if (!pb_is_directory(start))
        return pb_fail("subdir is \"%s\", but the source has no such folder",
                       component->subdir.text),
               pb_hint_place(component->subdir.at);
    runner->dir = pb_workspace_source(step, runner, keep);
    return 0;
}

int pb_workspace_set_environment(const pb_step *step, pb_runner *runner, const pb_strings *env)
{
    const pb_component_step *self = step->detail;
    pb_strings_release(&runner->env);
    pb_strings_extend(&runner->env, (const char *const *)env->items);
    if (runner->sandbox.on_host)
        pb_host_complete_environment(runner);
    pb_parallelism_set(step, runner);
    PB_TRY(pb_artifacts_mount(step, runner));
    PB_TRY(pb_cuda_wheels_set_up(runner));
    if (!self->component->network)
        return 0;
    if (pb_getenv("PIP_INDEX_URL"))
        pb_runner_default_env(runner, "PIP_INDEX_URL", "%s", getenv("PIP_INDEX_URL"));
    return pb_runner_enable_network(runner);
}
