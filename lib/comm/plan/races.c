/* Two accesses to a cell, of which one writes, must be ordered. So must an access to another rank's
 * input or output, and that rank's start and end: outside them, the arrays are its caller's. */
#include "analysis.h"

typedef struct {
    int32_t event, next;
} read_entry;

typedef struct {
    plan_analysis *analysis;
    LIST(read_entry) reads;
    plan_event *event;
    plan_place place;
    int64_t cell;
    bool writes;
} inspection;

static const char *verb_for(bool writes)
{
    return writes ? "writes" : "reads";
}

static primuscomm_status compare(const inspection *access, int32_t other_id, bool other_writes)
{
    plan_analysis *self = access->analysis;
    if (other_id == NONE)
        return PRIMUSCOMM_OK;
    plan_event *other = &self->events.items[other_id], *event = access->event;
    if (!plan_comes_before(self, other, event, false)) {
        other->at_fault = event->at_fault = true;
        return plan_report(self, "race", "%s %s %s, and %s %s it; nothing orders the two",
                           NAME_OF(event), verb_for(access->writes),
                           PLACE_OF(access->place, access->cell), NAME_OF(other),
                           verb_for(other_writes));
    }
    if (other_writes && access->place.area != AREA_PACKETS &&
        !plan_comes_before(self, other, event, true))
        return plan_report(self, "warning",
                           "%s %s %s after %s has written it, and only a relaxed signal or a "
                           "packet orders the two",
                           NAME_OF(event), verb_for(access->writes),
                           PLACE_OF(access->place, access->cell), NAME_OF(other));
    return PRIMUSCOMM_OK;
}

static primuscomm_status inspect_cell(inspection *access)
{
    plan_cell *cell = plan_cell_at(access->analysis, access->place, access->cell);
    int32_t id = (int32_t)(access->event - access->analysis->events.items);
    /* A reader of packets waits for them, and a second writer has the same data. */
    if (access->place.area == AREA_PACKETS)
        return access->writes ? compare(access, cell->first_writer, true) : PRIMUSCOMM_OK;
    TRY(compare(access, cell->last_writer, true));
    if (!access->writes) {
        PUSH(access->reads, (read_entry){id, cell->readers});
        cell->readers = (int32_t)access->reads.count - 1;
        return PRIMUSCOMM_OK;
    }
    for (; access->reads.count && cell->readers != NONE;
         cell->readers = access->reads.items[cell->readers].next)
        TRY(compare(access, access->reads.items[cell->readers].event, false));
    cell->last_writer = id;
    return PRIMUSCOMM_OK;
}

/* Whether the event is after the start of any block of the rank, or before the end of any. */
static bool is_within(const plan_analysis *self, const plan_event *event, int32_t rank, bool at_end,
                      bool strongly)
{
    for (size_t block = 0; block < self->programs[rank].ends.count; block++) {
        const plan_agent *agent = &self->agents.items[self->first_agents[rank] + block];
        if (at_end
                ? plan_comes_before(self, event, &self->events.items[agent->last_event], strongly)
                : plan_comes_before(self, &self->events.items[agent->first_event], event, strongly))
            return true;
    }
    return false;
}

static primuscomm_status inspect_bounds_in_time(const inspection *access)
{
    plan_analysis *self = access->analysis;
    plan_event *event = access->event;
    int32_t owner = access->place.rank;
    for (int at_end = 0; access->place.area <= AREA_OUTPUT && at_end < 2; at_end++) {
        const char *moment = at_end ? "ends" : "starts";
        if (is_within(self, event, owner, at_end, true))
            continue;
        bool ordered = is_within(self, event, owner, at_end, false);
        bool is_own = self->agents.items[event->agent].rank == owner;
        if (ordered && (!at_end || access->writes))
            TRY(plan_report(
                self, "warning",
                "%s %s %s, and only a relaxed signal or a packet orders that with when rank %d %s",
                NAME_OF(event), verb_for(access->writes), PLACE_OF(access->place, event->first),
                owner, moment));
        event->at_fault |= !ordered && !is_own;
        if (!ordered)
            TRY(plan_report(self, is_own ? "warning" : "race", "%s %s %s, maybe %s rank %d %s%s",
                            NAME_OF(event), verb_for(access->writes),
                            PLACE_OF(access->place, event->first), at_end ? "after" : "before",
                            owner, moment, is_own ? ", since nothing flushes the port" : ""));
    }
    return PRIMUSCOMM_OK;
}

/* Threads take the cells of a move in any order. */
static primuscomm_status inspect_overlap(const inspection *access)
{
    plan_analysis *self = access->analysis;
    plan_event *event = access->event;
    for (int32_t i = 0; i < event->step->sources + event->step->targets; i++) {
        ptrdiff_t distance =
            plan_cell_at(self, event->places[i], 0) - plan_cell_at(self, access->place, 0);
        if (distance && labs(distance) < event->step->amount) {
            event->at_fault = true;
            return plan_report(self, "race",
                               "%s writes from %s on, which overlaps another of its operands",
                               NAME_OF(event), PLACE_OF(access->place, 0));
        }
    }
    return PRIMUSCOMM_OK;
}

static primuscomm_status inspect_all(inspection *access)
{
    plan_analysis *self = access->analysis;
    EACH (id, self->order) {
        plan_event *event = access->event = &self->events.items[*id];
        for (int32_t i = 0;
             plan_event_is(event, STEP_MOVE) && i < event->step->sources + event->step->targets;
             i++) {
            access->place = event->places[i];
            access->writes = i >= event->step->sources;
            TRY(inspect_bounds_in_time(access));
            if (access->writes)
                TRY(inspect_overlap(access));
            for (access->cell = event->first; access->cell < event->first + event->cells;
                 access->cell++)
                TRY(inspect_cell(access));
        }
    }
    return PRIMUSCOMM_OK;
}

primuscomm_status plan_find_races(plan_analysis *self)
{
    inspection access = {self};
    primuscomm_status status = inspect_all(&access);
    free(access.reads.items);
    return status;
}
