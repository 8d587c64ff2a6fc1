/* Lays out the agents, events and cells of an analysis. */
#include "analysis.h"

enum { CELL_LIMIT = 8 << 20, EVENT_LIMIT = 4 << 20 };

static primuscomm_status too_large(const char *what)
{
    return FAIL(PRIMUSCOMM_BAD_PLAN,
                "the plan has too many %s to verify; use fewer chunks or blocks, and pipelines of "
                "one unit_size",
                what);
}

static primuscomm_status add_event(plan_analysis *self, plan_event event)
{
    plan_agent *agent = &self->agents.items[event.agent];
    int32_t id = (int32_t)self->events.count;
    if (id == EVENT_LIMIT)
        return too_large("steps");
    event.previous = agent->last_event;
    event.next = NONE;
    event.number = event.previous == NONE ? 1 : self->events.items[event.previous].number + 1;
    PUSH(self->events, event);
    if (event.previous == NONE)
        agent->first_event = agent->at = id;
    else
        self->events.items[event.previous].next = id;
    agent->last_event = id;
    return PRIMUSCOMM_OK;
}

static primuscomm_status add_step(plan_analysis *self, int32_t rank, int32_t block,
                                  const plan_step *step)
{
    const plan_program *program = &self->programs[rank];
    int32_t port = self->first_agents[rank] + (int32_t)program->ends.count + step->port;
    plan_event event = {step,
                        step->kind == STEP_FLUSH ? NULL : program->places.items + step->first_place,
                        self->first_agents[rank] + block, .block = block, .after = NONE};
    if (step->port >= 0 && step->kind != STEP_FLUSH) {
        plan_event queuing = event;
        queuing.only_queues = true;
        TRY(add_event(self, queuing));
        event.after = (int32_t)self->events.count - 1;
        event.agent = port;
    }
    bool by_cell = false;
    for (int32_t i = 0; step->kind == STEP_MOVE && i < step->sources + step->targets; i++)
        by_cell |= event.places[i].area == AREA_PACKETS;
    event.cells = step->kind != STEP_MOVE ? 0 : by_cell ? 1 : (int32_t)step->amount;
    for (int32_t i = 0; i < (by_cell ? step->amount : 1); i++) {
        event.first = by_cell && self->backwards ? (int32_t)step->amount - 1 - i : i;
        TRY(add_event(self, event));
    }
    return PRIMUSCOMM_OK;
}

static primuscomm_status add_rank(plan_analysis *self, int32_t rank)
{
    plan_program *program = &self->programs[rank];
    TRY(plan_unroll(self->plan, rank, self->geometry, program));
    self->first_agents[rank] = (int32_t)self->agents.count;
    for (size_t i = 0; i < program->ends.count + self->plan->ranks[rank].ports; i++) {
        PUSH(self->agents, (plan_agent){rank, NONE, NONE, NONE});
        TRY(add_event(self, (plan_event){.agent = (int32_t)self->agents.count - 1, .after = NONE}));
    }
    self->first_agents[rank + 1] = (int32_t)self->agents.count;
    int32_t next = 0;
    EACH (end, program->ends)
        for (; next < *end; next++)
            TRY(add_step(self, rank, (int32_t)(end - program->ends.items),
                         &program->steps.items[next]));
    return PRIMUSCOMM_OK;
}

static void place_areas(plan_analysis *self, int32_t rank)
{
    const primuscomm_plan *plan = self->plan;
    int64_t *starts = self->area_starts[rank], chunk = self->geometry.chunk,
            first = (int64_t)self->cell_count;
    int64_t input = plan->facts.input_chunks, output = plan->facts.output_chunks,
            scratch = plan->ranks[rank].scratch_chunks;
    starts[AREA_INPUT] = first + plan_inner_offset(plan, rank, AREA_INPUT) * chunk;
    starts[AREA_OUTPUT] =
        first + (plan->facts.in_place ? plan_inner_offset(plan, rank, AREA_OUTPUT) : input) * chunk;
    starts[AREA_SCRATCH] =
        first + (plan->facts.in_place ? MAX(input, output) : input + output) * chunk;
    starts[AREA_PACKETS] = starts[AREA_SCRATCH] + scratch * chunk;
    starts[AREA_COUNTERS] = (int64_t)self->counter_count;
    self->cell_count = starts[AREA_PACKETS] + scratch * chunk;
    self->counter_count += plan->ranks[rank].counters.count;
}

primuscomm_status plan_analysis_open(plan_analysis *self)
{
    const primuscomm_plan_facts *facts = &self->plan->facts;
    ALLOCATE(self->programs, facts->ranks);
    ALLOCATE(self->area_starts, facts->ranks);
    ALLOCATE(self->first_agents, facts->ranks + 1);
    for (int32_t rank = 0; rank < facts->ranks; rank++) {
        if (self->geometry.chunk <= CELL_LIMIT)
            place_areas(self, rank);
        if (self->geometry.chunk > CELL_LIMIT || self->cell_count > CELL_LIMIT)
            return too_large("parts in its arrays");
    }
    ALLOCATE(self->cells, self->cell_count);
    ALLOCATE(self->counter_uses, self->counter_count);
    for (size_t i = 0; i < self->cell_count; i++)
        self->cells[i] = (plan_cell){.first_writer = NONE, NONE, NONE};
    for (int32_t rank = 0; rank < facts->ranks; rank++) {
        for (int64_t i = 0; i < facts->input_chunks * self->geometry.chunk; i++)
            plan_cell_at(self, (plan_place){rank, AREA_INPUT}, i)->value =
                plan_input_value(rank, i);
        TRY(add_rank(self, rank));
    }
    double touched = 0;
    EACH (event, self->events)
        touched +=
            event->step ? (double)event->cells * (event->step->sources + event->step->targets) : 0;
    return touched > 8.0 * CELL_LIMIT ? too_large("moves of large operands") : PRIMUSCOMM_OK;
}

void plan_analysis_release(plan_analysis *self)
{
    for (int32_t rank = 0; self->programs && rank < self->plan->facts.ranks; rank++)
        plan_program_release(&self->programs[rank]);
    for (size_t i = 0; self->counter_uses && i < self->counter_count; i++) {
        free(self->counter_uses[i].posts.items);
        free(self->counter_uses[i].takes.items);
    }
    EACH (event, self->events)
        if (event->owns_clock)
            free(event->clock);
    void *owned[] = {self->programs,    self->agents.items, self->events.items, self->order.items,
                     self->area_starts, self->first_agents, self->cells,        self->counter_uses};
    for (size_t i = 0; i < COUNT(owned); i++)
        free(owned[i]);
}
