#include "build/node/rebuild_kit.h"

#include "build/component/workspace.h"
#include "build/node/node_layers.h"
#include "build/node/rebuild_spec.h"
#include "build/packages/cuda_wheels.h"
#include "build/packages/recipe_runner.h"
#include "sandbox/boundary.h"

typedef struct {
    pb_source_set sources;
    json_t *spec;
} kit;

int pb_rebuild_kit_check(const pb_build *build, const pb_component *component)
{
    pb_text name = component->name;
    if (!component->rebuild)
        return 0;
    if (!build->recipe->hooks.count)
        return pb_fail_at(name.at, "a hook is what rebuilds %s; add `hooks: [default]`", name.text);
    if (component->keep_at.text)
        return pb_fail_at(component->keep_at.at,
                          "a rebuild installs under another prefix, and cannot keep its source "
                          "here; leave out rebuild or keep_at");
    if (!component->system && !component->run.count)
        return pb_fail_at(name.at, "%s has neither build nor run, so there is nothing to rebuild",
                          name.text);
    return 0;
}

static int describe(pb_step *step)
{
    kit *self = step->detail;
    pb_step_input(step, "rebuild_plan", "%s", pb_json_digest(self->spec).text);
    return pb_sources_describe(&self->sources, step);
}

static int fetch(pb_step *step)
{
    return pb_sources_fetch(&((kit *)step->detail)->sources, step->build);
}

static int write_patches(const pb_step *step, const char *dir)
{
    const kit *self = step->detail;
    PB_JSON_EACH (entry, json_object_get(self->spec, "patches")) {
        const char *path =
            pb_build_text(step->build, "%s/patches/%s", dir, pb_json_text(entry, "file"));
        PB_AUTO(pb_buffer) text = {0};
        PB_TRY(pb_patches_read(&self->sources, step->build,
                               &self->sources.component->patches.items[entry_index], &text));
        PB_TRY(pb_make_parent(path));
        PB_TRY(pb_file_write(path, text.data, text.size));
    }
    return 0;
}

/* The toolkit that is made from CUDA's wheels consists of symlinks, which can ship as they are. */
static int keep_cuda_toolkit(pb_runner *runner, const char *dir)
{
    PB_TRY(pb_cuda_wheels_set_up(runner));
    PB_AUTO_FREE char *kept = pb_path_join(dir, "cuda");
    return pb_boundary_take_folder(&runner->sandbox, PB_INSIDE "/cuda", kept);
}

static int make(pb_step *step)
{
    const kit *self = step->detail;
    const pb_build *build = step->build;
    PB_AUTO(pb_runner) runner = {0};
    PB_TRY(pb_runner_open(&runner, step, &step->below));
    PB_AUTO_FREE char *dir = NULL;
    PB_TRY(pb_workspace_make_folder(
        &runner.sandbox,
        pb_build_text(build, PB_NODE_DATA "/rebuild/%s", self->sources.component->name.text),
        &dir));
    const char *source = pb_build_text(build, "%s/source", dir);
    PB_TRY(pb_sources_write(&self->sources, &runner, source));
    PB_TRY(pb_sources_patch(&self->sources, &runner, source));
    PB_TRY(write_patches(step, dir));
    PB_TRY(keep_cuda_toolkit(&runner, dir));
    PB_TRY(pb_json_write(pb_build_text(build, "%s/build.json", dir), self->spec));
    return pb_runner_commit(&runner, &(pb_layer_rules){0});
}

static void release(void *detail)
{
    json_decref(((kit *)detail)->spec);
}

int pb_rebuild_kit_add(pb_step *component, const pb_steps *packages)
{
    static const pb_step_kind kind = {describe, make, .fetch = fetch, .release = release};
    pb_build *build = component->build;
    const pb_component_step *built = component->detail;
    if (!built->component->rebuild)
        return 0;
    kit *self = PB_POOL_NEW(build->pool, kit);
    *self = (kit){built->sources, json_object()};
    pb_step_new(build, pb_build_text(build, "%s:rebuild", component->name), &kind, packages, true)
        ->detail = self;
    return pb_rebuild_spec_write(component, self->spec);
}
