/* The verb `plan`: says what a build would do, by comparing each step's inputs with its last
 * build's. */
#include "build/context.h"
#include "build/schedule/input_labels.h"

/* Strips digests, which mean nothing to a reader, and keeps commits, versions and names. */
static char *readable_part(const char *value)
{
    size_t length =
        strstr(value, "sha256:") ? (size_t)(strstr(value, "sha256:") - value) : strlen(value);
    PB_AUTO_FREE char *text = pb_copy_n(value, length);
    return pb_copy(pb_trim(text));
}

static void explain_change(const char *name, const char *before, const char *now,
                           pb_strings *reasons)
{
    PB_AUTO_FREE char *from = readable_part(before ?: "");
    PB_AUTO_FREE char *to = readable_part(now ?: "");
    if (!before || !now)
        pb_strings_addf(reasons, "%s is %s", name, now ? "new" : "gone");
    else if (!pb_equal(from, to))
        pb_strings_addf(reasons, "%s changed from \"%s\" to \"%s\"", name, from, to);
    else if (!pb_equal(before, now))
        pb_strings_addf(reasons, "%s changed", name);
}

static json_t *labelled(json_t *inputs, bool with_layers)
{
    PB_AUTO_JSON json_t *kept = json_object();
    const char *name;
    json_t *value;
    json_object_foreach (inputs, name, value)
        if (with_layers || !pb_after(name, PB_LAYER_INPUT))
            json_object_set(kept, name, value);
    return pb_inputs_labelled(kept);
}

/* Without `with_layers`, the steps below are left out: their results are not known. */
static bool compare_with_last(const pb_step *step, bool with_layers, pb_strings *reasons)
{
    PB_AUTO_JSON json_t *stored = pb_step_last_inputs(step);
    if (!stored) {
        pb_strings_add(reasons, "it has not been built before");
        return true;
    }
    PB_AUTO_JSON json_t *last = labelled(stored, with_layers);
    PB_AUTO_JSON json_t *now = labelled(step->inputs, with_layers);
    PB_AUTO_JSON json_t *both = json_copy(last);
    json_object_update(both, now);
    const char *name;
    json_t *unused;
    json_object_foreach (both, name, unused)
        explain_change(name, pb_json_text(last, name), pb_json_text(now, name), reasons);
    return reasons->count;
}

/* Assumes that a cached draft is right for its step. It usually is, but only a build can tell. */
static bool assume_draft(pb_step *step)
{
    if (!step->draft)
        return false;
    PB_EACH (lower, step->draft->below)
        if (!*(*lower)->id.text)
            return false;
    if (pb_step_look_up(step->draft) < 0 || step->draft->status != PB_CACHED)
        return false;
    step->id = step->draft->id;
    step->status = PB_CACHED;
    return true;
}

static int predict(pb_step *step, const char **status, pb_strings *reasons)
{
    *status = "build";
    if (step->unpinned) {
        pb_strings_add(reasons, "it is not pinned yet");
        return 0;
    }
    PB_AUTO(pb_strings) open = {0};
    PB_AUTO(pb_steps) dependencies = pb_step_dependencies(step);
    PB_EACH (lower, dependencies)
        if (!*(*lower)->id.text)
            pb_strings_add(&open, (*lower)->name);
    if (open.count && !assume_draft(step)) {
        PB_TRY(pb_step_describe(step));
        PB_AUTO_FREE char *names = pb_strings_join(&open, ", ");
        if (compare_with_last(step, false, reasons))
            return 0;
        *status = "maybe";
        pb_strings_addf(reasons, "only if the result of %s changes", names);
        return 0;
    }
    PB_TRY(pb_step_look_up(step));
    if (step->status == PB_CACHED || assume_draft(step))
        *status = "cached";
    else if (!compare_with_last(step, true, reasons))
        pb_strings_add(reasons, step->kind->is_check ? "it has not passed"
                                                     : "its result is no longer in the cache");
    return 0;
}

/* A step that ships nothing is built only for a step above it. */
static bool is_needed(const pb_build *build, const pb_step *step)
{
    PB_EACH (upper, build->scheduled) {
        PB_AUTO(pb_steps) dependencies = pb_step_dependencies(*upper);
        PB_EACH (lower, dependencies)
            if (*lower == step && (*upper)->status != PB_CACHED)
                return true;
    }
    return false;
}

int pb_build_plan(pb_build *build, json_t **steps)
{
    *steps = json_array();
    PB_EACH (step, build->steps) {
        const char *status;
        PB_AUTO(pb_strings) reasons = {0};
        if (predict(*step, &status, &reasons) < 0)
            return pb_error_attribute((*step)->name);
        json_array_append_new(*steps, json_pack("{s:s, s:s, s:o}", "name", (*step)->name, "status",
                                                status, "reasons", pb_json_from_strings(&reasons)));
    }
    PB_JSON_EACH (entry, *steps) {
        const pb_step *step = build->steps.items[entry_index];
        if (pb_steps_have(&build->scheduled, step) || step->status == PB_CACHED ||
            is_needed(build, step))
            continue;
        pb_json_set_text(entry, "status", "skipped");
        json_array_clear(json_object_get(entry, "reasons"));
    }
    return 0;
}
