#include "build/step.h"

#include "build/context.h"
#include "sandbox/ids.h"

static pb_step *alloc_step(pb_build *build, const char *name, const pb_step_kind *kind,
                           const pb_steps *below, bool ships)
{
    pb_step *step = pb_step_alloc(name, kind, below, ships);
    step->build = build;
    step->solver = &build->solver;
    pb_step_set_platform(step, build->platform);
    pb_step_input(step, "epoch", "%jd", (intmax_t)build->epoch);
    if (!kind->runs_nothing)
        pb_step_input(step, "id_mode", "%s", pb_ids_mode());
    return step;
}

static pb_step *new_step(pb_build *build, const char *name, const pb_step_kind *kind,
                         const pb_steps *below, bool ships)
{
    pb_step *step = alloc_step(build, name, kind, below, ships);
    if (pb_step_has_record(step))
        PB_PUSH(build->scheduled, step);
    return step;
}

pb_step *pb_step_new(pb_build *build, const char *name, const pb_step_kind *kind,
                     const pb_steps *below, bool ships)
{
    pb_step *step = new_step(build, name, kind, below, ships);
    PB_PUSH(build->steps, step);
    if (ships)
        PB_PUSH(build->shipped, step);
    return step;
}

pb_step *pb_step_new_unshipped(pb_build *build, const char *name, const pb_step_kind *kind,
                               const pb_steps *below)
{
    pb_step *step = new_step(build, name, kind, below, true);
    PB_PUSH(build->steps, step);
    return step;
}

pb_step *pb_step_new_part(pb_step *parent, const char *name, const pb_step_kind *kind,
                          const pb_steps *below)
{
    static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;
    pb_build *build = parent->build;
    pb_step *step =
        alloc_step(build, pb_build_text(build, "%s:%s", parent->name, name), kind, below, true);
    step->alias = pb_build_text(build, "%s", name);
    step->parent = parent;
    pthread_mutex_lock(&adding);
    PB_PUSH(build->parts, step);
    pthread_mutex_unlock(&adding);
    return step;
}

bool pb_step_is_in_image(const pb_step *step)
{
    step = step->parent ?: step;
    PB_EACH (shipped, step->build->shipped)
        if (*shipped == step || (*shipped)->draft == step)
            return true;
    PB_EACH (part, step->build->base->steps)
        if (*part == step)
            return true;
    return false;
}

pb_step *pb_step_new_draft(pb_build *build, const char *name, const pb_step_kind *kind,
                           const pb_steps *below)
{
    pb_step *step = new_step(build, name, kind, below, true);
    step->is_draft = true;
    PB_PUSH(build->drafts, step);
    return step;
}
