/*
 * Runs one schedule to its end. A step that can run stays runnable, unless blocks compete for a
 * counter. So if this schedule ends, all schedules do, and without races they all give its result.
 */
#include "analysis.h"

/* The source whose packets have not come, or NULL. */
static const plan_place *missing_packets(const plan_analysis *self, const plan_event *event)
{
    for (int32_t i = 0; i < event->step->sources; i++)
        if (event->places[i].area == AREA_PACKETS &&
            plan_cell_at(self, event->places[i], event->first)->first_writer == NONE)
            return &event->places[i];
    return NULL;
}

/* The last event that the flushing block has queued on the port. */
static int32_t last_queued(const plan_analysis *self, const plan_event *flush)
{
    int32_t rank = self->agents.items[flush->agent].rank, found = NONE;
    const plan_agent *port =
        &self->agents
             .items[self->first_agents[rank] + self->programs[rank].ends.count + flush->step->port];
    for (int32_t id = port->last_event; id != port->first_event && found == NONE;
         id = self->events.items[id].previous) {
        const plan_event *queuing = &self->events.items[self->events.items[id].after];
        found = queuing->agent == flush->agent && queuing->number < flush->number ? id : NONE;
    }
    return found;
}

static bool can_run(const plan_analysis *self, plan_event *event)
{
    if (plan_event_is(event, STEP_FLUSH) && event->after == NONE)
        event->after = last_queued(self, event);
    if (event->after != NONE && !self->events.items[event->after].done)
        return false;
    if (plan_event_is(event, STEP_TAKE))
        return plan_uses_of(self, event)->posts.count + event->step->amount >
               plan_uses_of(self, event)->takes.count;
    if (plan_event_is(event, STEP_AWAIT))
        return plan_uses_of(self, event)->posts.count >= (size_t)event->step->amount;
    return !plan_event_is(event, STEP_MOVE) || !missing_packets(self, event);
}

static primuscomm_status move_cell(plan_analysis *self, plan_event *event, int64_t cell)
{
    plan_value sum = plan_cell_at(self, event->places[0], cell)->value;
    for (int32_t i = 1; i < event->step->sources; i++) {
        plan_value next = plan_cell_at(self, event->places[i], cell)->value;
        sum = (plan_value){sum.hash + next.hash, sum.ranks | next.ranks,
                           sum.terms && next.terms ? MIN(sum.terms + next.terms, INT32_MAX) : 0,
                           sum.a_cell};
    }
    for (int32_t i = 0; i < event->step->targets; i++) {
        plan_place place = event->places[event->step->sources + i];
        plan_cell *target = plan_cell_at(self, place, cell);
        if (target->first_writer == NONE) {
            target->first_writer = (int32_t)(event - self->events.items);
        } else if (place.area == AREA_PACKETS && target->value.hash != sum.hash) {
            event->at_fault = true;
            TRY(plan_report(self, "race",
                            "%s and %s send different data to %s under one flag, so a reader "
                            "cannot tell which has come",
                            NAME_OF(&self->events.items[target->first_writer]), NAME_OF(event),
                            PLACE_OF(place, cell)));
        }
        target->value = sum;
    }
    return PRIMUSCOMM_OK;
}

static primuscomm_status note_use(const plan_analysis *self, plan_event *event, plan_ids *uses)
{
    plan_uses_of(self, event)->is_shared |=
        uses->count && self->events.items[uses->items[0]].agent != event->agent;
    event->turn = (int32_t)uses->count;
    PUSH(*uses, (int32_t)(event - self->events.items));
    return PRIMUSCOMM_OK;
}

static primuscomm_status run(plan_analysis *self, plan_event *event)
{
    event->done = true;
    PUSH(self->order, (int32_t)(event - self->events.items));
    if (plan_event_is(event, STEP_POST))
        return note_use(self, event, &plan_uses_of(self, event)->posts);
    if (plan_event_is(event, STEP_TAKE))
        return note_use(self, event, &plan_uses_of(self, event)->takes);
    for (int32_t i = 0; plan_event_is(event, STEP_MOVE) && i < event->cells; i++)
        TRY(move_cell(self, event, event->first + i));
    return PRIMUSCOMM_OK;
}

/* The event that has not run, and that would have ended the wait. */
static const plan_event *awaited_by(const plan_analysis *self, const plan_event *waiter,
                                    const plan_place *packets)
{
    EACH (event, self->events) {
        if (event->done)
            continue;
        if (!packets && plan_event_is(event, STEP_POST) &&
            plan_uses_of(self, event) == plan_uses_of(self, waiter))
            return event;
        for (int32_t i = 0; packets && plan_event_is(event, STEP_MOVE) && i < event->step->targets;
             i++)
            if (plan_cell_at(self, event->places[event->step->sources + i], event->first) ==
                plan_cell_at(self, *packets, waiter->first))
                return event;
    }
    return NULL;
}

static primuscomm_status report_deadlock(plan_analysis *self)
{
    enum { MOST_EXPLAINED = 64 };
    int explained = 0;
    /* Waits that no event would ever end are the cause, so they are reported first. */
    for (int is_root_cause = 1; is_root_cause >= 0; is_root_cause--, explained = 0)
        EACH (agent, self->agents) {
            plan_event *event = agent->at == NONE ? NULL : &self->events.items[agent->at];
            if (!event || plan_event_is(event, STEP_FLUSH) ||
                (event->after != NONE && !self->events.items[event->after].done))
                continue;
            event->at_fault = true;
            if (++explained > MOST_EXPLAINED)
                continue;
            const plan_place *packets =
                event->step->kind == STEP_MOVE ? missing_packets(self, event) : NULL;
            const plan_event *awaited = awaited_by(self, event, packets);
            if ((awaited == NULL) == is_root_cause)
                TRY(plan_report(self, "deadlock", "%s waits for %s, %s%s%s", NAME_OF(event),
                                PLACE_OF(*(packets ?: event->places), packets ? event->first : 0),
                                awaited ? "and " : "which nothing more comes to",
                                awaited ? NAME_OF(awaited) : "",
                                awaited ? " is never reached" : ""));
        }
    return PRIMUSCOMM_OK;
}

primuscomm_status plan_simulate(plan_analysis *self, bool *finished)
{
    for (size_t before = SIZE_MAX; before != self->order.count;) {
        before = self->order.count;
        EACH (agent, self->agents)
            for (; agent->at != NONE && can_run(self, &self->events.items[agent->at]);
                 agent->at = self->events.items[agent->at].next)
                TRY(run(self, &self->events.items[agent->at]));
    }
    *finished = self->order.count == self->events.count;
    return *finished ? PRIMUSCOMM_OK : report_deadlock(self);
}
