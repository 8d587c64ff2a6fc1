/* A step and its inputs. */
#include "build/step.h"

#include "build/context.h"
#include "sandbox/ids.h"

pb_step *pb_step_new(pb_build *build, const char *name, const pb_step_kind *kind,
                     const pb_steps *below, bool ships)
{
    pb_step *step = pb_alloc(sizeof *step);
    *step = (pb_step){build,
                      name,
                      kind,
                      .ships = ships,
                      .inputs = json_object(),
                      .mutex = PTHREAD_MUTEX_INITIALIZER,
                      .delivery = PTHREAD_MUTEX_INITIALIZER};
    if (below)
        pb_steps_extend(&step->below, below);
    pb_step_input(step, "the key format", PB_KEY_FORMAT " " PB_ARCHITECTURE);
    pb_step_input(step, "SOURCE_DATE_EPOCH", "%jd", (intmax_t)build->epoch);
    if (!kind->runs_nothing)
        pb_step_input(step, "the id mode", "%s", pb_ids_mode());
    PB_PUSH(build->steps, step);
    if (ships)
        PB_PUSH(build->shipped, step);
    if (pb_step_has_record(step))
        PB_PUSH(build->scheduled, step);
    return step;
}

pb_step *pb_step_new_draft(pb_build *build, const char *name, const pb_step_kind *kind,
                           const pb_steps *below)
{
    pb_step *step = pb_step_new(build, name, kind, below, true);
    step->is_draft = true;
    build->steps.count--;
    build->shipped.count--;
    PB_PUSH(build->drafts, step);
    return step;
}

void pb_step_free(pb_step *step)
{
    pb_step_end_upload(step);
    if (step->kind->release)
        step->kind->release(step->detail);
    pb_steps_release(&step->below);
    pb_strings_release(&step->trees);
    json_decref(step->inputs);
    json_decref(step->record);
    free(step);
}

void pb_step_input(pb_step *step, const char *name, const char *format, ...)
{
    PB_FORMAT_ARGUMENTS(value, format);
    PB_AUTO_JSON json_t *valid = json_string(name);
    pb_json_set_text(step->inputs, valid ? name : pb_digest_of_text(name).text, value);
}

/* As digests, since a value may be a secret and inputs are stored. */
void pb_step_input_env(pb_step *step, const pb_strings *env)
{
    PB_EACH (variable, *env) {
        PB_AUTO_FREE char *name =
            pb_format("the variable %.*s", (int)strcspn(*variable, "="), *variable);
        pb_step_input(step, name, "%s", pb_digest_of_text(*variable).text);
    }
}

void pb_steps_extend(pb_steps *steps, const pb_steps *more)
{
    PB_EACH (step, *more)
        PB_PUSH(*steps, *step);
}

void pb_steps_release(pb_steps *steps)
{
    free(steps->items);
    *steps = (pb_steps){0};
}

int pb_step_describe(pb_step *step)
{
    PB_AUTO(pb_buffer) order = {0};
    PB_EACH (lower, step->below)
        pb_buffer_printf(&order, "%s ", (*lower)->name);
    pb_step_input(step, "the list of layers below", "%s", pb_buffer_text(&order));
    return step->kind->describe ? step->kind->describe(step) : 0;
}

pb_digest pb_step_family(const pb_step *step)
{
    const pb_recipe *recipe = step->build->recipe;
    PB_AUTO_FREE char *path = pb_path_absolute(recipe->lock_path);
    PB_AUTO_FREE char *text = pb_format("last inputs %s %s", step->name, path);
    return pb_digest_of_text(text);
}

json_t *pb_step_last_inputs(const pb_step *step)
{
    pb_digest key = pb_step_family(step);
    return pb_store_get_record(&step->build->store, &key);
}
