#include "build/schedule/released_keys.h"

#include "build/checks/checks.h"
#include "build/component/component.h"
#include "build/files/files.h"
#include "build/packages/wheel_layers.h"
#include "build/schedule/input_labels.h"
#include "sandbox/stack.h"

static void add_places_of_files(json_t *inputs, const pb_recipe *recipe)
{
    PB_EACH (file, recipe->files) {
        PB_AUTO_FREE char *name = pb_format("the place %s", file->to.text);
        pb_json_set_text(inputs, name,
                         pb_is_directory(file->from.text) ? "of a folder" : "of a file");
    }
}

static bool may_have_released_results(const pb_build *build)
{
    PB_EACH (cache, build->caches)
        if (!(*cache)->is_written && !(*cache)->is_down)
            return true;
    return pb_store_is_from_first_release(&build->store);
}

pb_digest pb_released_key(const pb_step *step)
{
    if (step->alias || step->mounted.count) /* the release had no such steps */
        return (pb_digest){""};
    PB_AUTO_JSON json_t *named = json_copy(step->inputs);
    if (step->kind == &pb_files_kind &&
        (!may_have_released_results(step->build) || pb_files_describe_as_released(step, named) < 0))
        return pb_error_clear(), (pb_digest){""};
    PB_AUTO_JSON json_t *inputs = pb_inputs_labelled(named);
    pb_json_set_text(inputs, "the key format",
                     pb_build_text(step->build, "1 %s", step->platform->cpu));
    json_object_del(inputs, "the form of its layers");
    if (!pb_package_step_of(step) && !pb_equal(step->name, "base"))
        json_object_del(inputs, "the id mode");
    if (pb_equal(step->name, "finish"))
        add_places_of_files(inputs, step->build->recipe);
    if (step->kind == &pb_test_kind)
        pb_json_set_text(inputs, "the component's build",
                         ((const pb_check_step *)step->detail)->component->released_key.text);
    PB_EACH (lower, step->below) {
        PB_AUTO_FREE char *name = pb_format("the layer %s", (*lower)->name);
        if (!pb_step_has_record(*lower))
            pb_json_set_text(inputs, name, (*lower)->released_key.text);
        else
            pb_json_set_text(inputs, name, pb_record_text((*lower)->record, &pb_field_released_id));
    }
    return pb_json_digest(inputs);
}

/* Unshipped steps are checked by their pins, since looking at their files could mean building
 * them. */
static bool finds_ccache(const pb_step *step)
{
    PB_AUTO(pb_steps) shipped = {0};
    PB_EACH (lower, step->below) {
        if ((*lower)->ships)
            PB_PUSH(shipped, *lower);
        else if (pb_package_step_of(*lower))
            PB_JSON_EACH (package, pb_package_step_of(*lower)->files.list)
                if (pb_equal(pb_json_text(package, "name"), "ccache"))
                    return true;
    }
    PB_AUTO(pb_strings) stack = {0};
    if (pb_build_is_on_host(step->build))
        pb_strings_add(&stack, "/");
    else if (pb_steps_unpack(&shipped, &stack) < 0)
        return true;
    const pb_component_step *self = step->detail;
    PB_AUTO(pb_strings) folders = pb_split(pb_env_get(&self->env, "PATH") ?: "", ":");
    PB_EACH (folder, folders) {
        PB_AUTO_FREE char *path = pb_path_join(*folder, "ccache");
        if (pb_stack_has(&stack, path))
            return true;
    }
    return false;
}

bool pb_released_result_is_usable(pb_step *step, const json_t *record)
{
    if (step->kind == &pb_wheel_layers_kind)
        return pb_wheel_layers_adopt_released(step, record);
    if (step->kind->describe != pb_component_describe)
        return true;
    const pb_component *component = ((const pb_component_step *)step->detail)->component;
    return !component->secrets.count &&
           !(component->needs.count && component->ccache && finds_ccache(step));
}
