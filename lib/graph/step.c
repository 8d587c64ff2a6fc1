#include "graph/step.h"

pb_step *pb_step_alloc(const char *name, const pb_step_kind *kind, const pb_steps *below,
                       bool ships)
{
    pb_step *step = pb_alloc(sizeof *step);
    *step = (pb_step){.name = name,
                      kind,
                      .ships = ships,
                      .inputs = json_object(),
                      .mutex = PTHREAD_MUTEX_INITIALIZER,
                      .upload_mutex = PTHREAD_MUTEX_INITIALIZER};
    if (below)
        pb_steps_extend(&step->below, below);
    pb_step_set_platform(step, PB_HOST_PLATFORM);
    return step;
}

void pb_step_set_platform(pb_step *step, const pb_platform *platform)
{
    step->platform = platform;
    pb_step_input(step, "format", PB_KEY_FORMAT " %s", platform->cpu);
}

void pb_step_end_upload(pb_step *step)
{
    if (step->upload)
        pb_early_upload_free(PB_STEAL(step->upload));
}

void pb_step_free(pb_step *step)
{
    pb_step_end_upload(step);
    if (step->kind->release)
        step->kind->release(step->detail);
    pb_steps_release(&step->below);
    pb_steps_release(&step->mounted);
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

/* Variables are added as digests, since inputs are stored and a value may be a secret. */
void pb_step_input_env(pb_step *step, const pb_strings *env)
{
    PB_EACH (variable, *env) {
        PB_AUTO_FREE char *name = pb_format("env %.*s", (int)strcspn(*variable, "="), *variable);
        pb_step_input(step, name, "%s", pb_digest_of_text(*variable).text);
    }
}

void pb_steps_extend(pb_steps *steps, const pb_steps *more)
{
    PB_EACH (step, *more)
        PB_PUSH(*steps, *step);
}

bool pb_steps_have(const pb_steps *steps, const pb_step *step)
{
    PB_EACH (other, *steps)
        if (*other == step)
            return true;
    return false;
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
        pb_buffer_printf(&order, "%s ", (*lower)->alias ?: (*lower)->name);
    pb_step_input(step, "below", "%s", pb_buffer_text(&order));
    return step->kind->describe ? step->kind->describe(step) : 0;
}

pb_steps pb_step_dependencies(const pb_step *step)
{
    pb_steps all = {0};
    pb_steps_extend(&all, &step->below);
    pb_steps_extend(&all, &step->mounted);
    return all;
}

void pb_step_input_layers(pb_step *step)
{
    PB_EACH (lower, step->below) {
        PB_AUTO_FREE char *name = pb_format(PB_LAYER_INPUT "%s", (*lower)->alias ?: (*lower)->name);
        pb_step_input(step, name, "%s", (*lower)->id.text);
    }
    PB_EACH (other, step->mounted) {
        PB_AUTO_FREE char *name =
            pb_format(PB_LAYER_INPUT "%s (mount %td)", (*other)->alias ?: (*other)->name,
                      other - step->mounted.items + 1);
        pb_step_input(step, name, "%s", (*other)->id.text);
    }
}

int pb_step_find_key(pb_step *step)
{
    PB_TRY(pb_step_describe(step));
    pb_step_input_layers(step);
    step->key = pb_json_digest(step->inputs);
    return 0;
}
