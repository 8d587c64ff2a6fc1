#include "plan.h"

enum { STEP_LIMIT = 1 << 22 };

typedef struct {
    const primuscomm_plan *plan;
    plan_geometry geometry;
    plan_program *program;
    int64_t *arrivals; /* of this block, by counter */
} unrolling;

static bool has_packets(const primuscomm_plan *plan, const plan_step *step)
{
    for (int32_t i = 0; i < step->sources + step->targets; i++)
        if (plan->places.items[step->first_place + i].area == AREA_PACKETS)
            return true;
    return false;
}

/* Sets the step's amount to this block's share in this pass, and returns where that starts. */
static int64_t cut(const unrolling *self, const plan_instruction *one, int64_t pass, int64_t unit,
                   plan_step *step)
{
    int64_t alignment = self->geometry.alignment,
            units = step->amount * self->geometry.chunk / alignment;
    int64_t each = units / one->parts, spare = units % one->parts;
    int64_t start = (one->part * each + MIN(one->part, spare)) * alignment;
    step->amount = (each + (one->part < spare)) * alignment;
    if (!unit || has_packets(self->plan, step))
        return start;
    step->amount = MAX(MIN(unit, step->amount - pass * unit), 0);
    return start + pass * unit;
}

static primuscomm_status add_step(const unrolling *self, const plan_instruction *one, int64_t pass,
                                  int64_t unit)
{
    plan_program *program = self->program;
    plan_step step = one->step;
    const plan_place *places = self->plan->places.items + step.first_place;
    int64_t start = step.kind == STEP_MOVE ? cut(self, one, pass, unit, &step) : 0;
    if (step.kind == STEP_MOVE && !step.amount)
        return PRIMUSCOMM_OK;
    if (step.kind == STEP_AWAIT)
        step.amount = self->arrivals[places->offset] += step.amount;
    step.first_place = (int32_t)program->places.count;
    for (int32_t i = 0; i < step.sources + step.targets; i++) {
        plan_place place = places[i];
        place.offset =
            step.kind == STEP_MOVE ? place.offset * self->geometry.chunk + start : place.offset;
        PUSH(program->places, place);
    }
    PUSH(program->steps, step);
    return PRIMUSCOMM_OK;
}

static primuscomm_status unroll_block(const unrolling *self, const plan_block *block)
{
    for (size_t first = 0, end; first < block->count; first = end) {
        const plan_instruction *head = &block->items[first];
        for (end = first; end < block->count && block->items[end].op == head->op;)
            end++;
        int64_t unit =
            head->pipeline_bytes / self->geometry.unit_divisor * self->geometry.unit_factor;
        double passes =
            unit ? (double)head->pipeline_chunks * (double)self->geometry.chunk / (double)unit : 1;
        if (passes * (double)(end - first) + (double)self->program->places.count > STEP_LIMIT)
            return FAIL(PRIMUSCOMM_BAD_PLAN,
                        "at this size a rank has more than the limit of %d steps; raise the "
                        "pipelines' unit_size",
                        STEP_LIMIT);
        for (int64_t pass = 0; (double)pass < passes; pass++)
            for (size_t i = first; i < end; i++)
                TRY(add_step(self, &block->items[i], pass, unit));
    }
    return PRIMUSCOMM_OK;
}

primuscomm_status plan_unroll(const primuscomm_plan *plan, int32_t rank, plan_geometry geometry,
                              plan_program *program)
{
    const plan_rank *own = &plan->ranks[rank];
    AUTO_FREE int64_t *arrivals = NULL;
    ALLOCATE(arrivals, own->counters.count);
    program->steps.count = program->places.count = program->ends.count = 0;
    EACH (block, own->blocks) {
        memset(arrivals, 0, own->counters.count * sizeof *arrivals);
        TRY(unroll_block(&(unrolling){plan, geometry, program, arrivals}, block));
        PUSH(program->ends, (int32_t)program->steps.count);
    }
    return PRIMUSCOMM_OK;
}

void plan_program_release(plan_program *program)
{
    free(program->steps.items);
    free(program->places.items);
    free(program->ends.items);
}
