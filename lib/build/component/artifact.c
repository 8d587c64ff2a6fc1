#include "build/component/artifact.h"

#include "build/component/artifact_collect.h"
#include "core/progress.h"

static const pb_component *component_of(const pb_step *step)
{
    return ((const pb_component_step *)step->detail)->component;
}

bool pb_artifact_is_wanted(const pb_build *build, const pb_component *component,
                           const pb_artifact *artifact)
{
    bool is_wanted = artifact->patterns.count || artifact->is_used || !component->ships;
    PB_EACH (output, build->outputs)
        is_wanted |= output->kind == PB_AT_FOLDER;
    /* A worker is not told the outputs, only its step. */
    const char *order = pb_after(build->options->only_step ?: "", component->name.text);
    return is_wanted || (order && pb_after(order, ":artifact:"));
}

static json_t *packed_layer(const pb_step *step, const json_t *record)
{
    const pb_artifact_step *self = step->detail;
    json_t *stored =
        json_object_get(pb_record_get(record, &pb_field_artifacts), self->artifact->name.text);
    return pb_layer_from_record(&step->build->store, stored, &(pb_layer){0}) ? stored : NULL;
}

bool pb_artifact_is_cached(const pb_step *step)
{
    return packed_layer(step, ((const pb_artifact_step *)step->detail)->component->record);
}

/* One second build supplies all of the component's artifacts. */
static int build_again(pb_step *step)
{
    pb_step *component = ((const pb_artifact_step *)step->detail)->component;
    pb_component_step *built = component->detail;
    if (built->second_record)
        return packed_layer(step, built->second_record) ? 0 : -1;
    pb_note("the cache lacks it, so %s is built again", component->name);
    built->second_record = json_object();
    return pb_component_repack(component, step, built->second_record);
}

static int make(pb_step *step)
{
    pb_step *component = ((const pb_artifact_step *)step->detail)->component;
    pb_component_step *built = component->detail;
    json_t *layer = packed_layer(step, component->record);
    if (!layer) {
        pthread_mutex_lock(&built->second_build);
        int result = build_again(step);
        pthread_mutex_unlock(&built->second_build);
        PB_TRY(result);
        layer = packed_layer(step, built->second_record);
    }
    pb_record_set(step->record, &pb_field_layer, json_deep_copy(layer));
    return 0;
}

/* The artifact may change without changing the component's layer. The input is named as a layer, so
 * that `plan` treats it as unknown until the component is built. */
static int describe(pb_step *step)
{
    const pb_artifact_step *self = step->detail;
    pb_step_input(step, "artifact", "%s", self->artifact->name.text);
    pb_step_input(step,
                  pb_build_text(step->build, PB_LAYER_INPUT "%s (build)", self->component->name),
                  "%s", self->component->key.text);
    return 0;
}

static const pb_step_kind kind = {describe, make};

const pb_artifact_step *pb_artifact_step_of(const pb_step *step)
{
    return step->kind == &kind ? step->detail : NULL;
}

int pb_artifacts_refuse(const pb_recipe *recipe, const char *verb)
{
    PB_EACH (each, recipe->components) {
        const pb_component *component = *each;
        if (component->ships && !component->uses.count)
            continue;
        pb_position at = component->ships ? component->uses.items->producer.at : component->name.at;
        return pb_fail_at(
            at,
            "%s has `%s`, which `%s` does not support; build this recipe with `primusbuild image`",
            component->name.text, component->ships ? "uses" : "ship: false", verb);
    }
    return 0;
}

void pb_artifacts_add(pb_step *step)
{
    pb_build *build = step->build;
    const pb_component *component = component_of(step);
    PB_EACH (use, component->uses)
        PB_EACH (other, build->steps)
            if (pb_artifact_step_of(*other) &&
                pb_artifact_step_of(*other)->artifact == use->artifact)
                PB_PUSH(step->mounted, *other);
    PB_EACH (artifact, component->artifacts) {
        if (!pb_artifact_is_wanted(build, component, artifact) && !build->options->only_step)
            continue;
        const char *name = pb_build_text(build, "%s:artifact:%s", step->name, artifact->name.text);
        pb_step *made = pb_step_new_unshipped(build, name, &kind, NULL);
        pb_artifact_step *self = made->detail = PB_POOL_NEW(build->pool, pb_artifact_step);
        *self = (pb_artifact_step){step, artifact};
        PB_PUSH(made->mounted, step);
    }
}

int pb_artifacts_mount(const pb_step *component, pb_runner *runner)
{
    PB_EACH (used, component->mounted) {
        const pb_artifact_step *self = (*used)->detail;
        PB_AUTO(pb_strings) tree = {0};
        PB_TRY(pb_steps_unpack(&(pb_steps){used, 1}, &tree));
        if (tree.count != 1)
            return pb_fail("the cache entry of %s has no layer; remove it from the shared cache",
                           (*used)->name);
        PB_AUTO_FREE char *name = pb_format(PB_ARTIFACTS_FOLDER "/%s/%s", self->component->name,
                                            self->artifact->name.text);
        PB_TRY(
            pb_sandbox_share(&runner->sandbox, &(pb_share){name, *tree.items, PB_SHARE_READ_ONLY}));
    }
    return 0;
}

int pb_artifacts_publish(const pb_step *component)
{
    PB_EACH (step, component->build->steps) {
        const pb_artifact_step *self = pb_artifact_step_of(*step);
        if (self && self->component == component && pb_artifact_is_cached(*step))
            PB_TRY(pb_step_identify(*step));
    }
    return 0;
}
