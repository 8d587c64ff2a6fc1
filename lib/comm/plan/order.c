/* Happens-before: what comes first in every schedule, and not only in the one that was run. */
#include "analysis.h"

enum { CLOCK_WORD_LIMIT = 256 << 20, MOST_ROUNDS = 32 };

typedef struct {
    plan_analysis *analysis;
    size_t agents;
    bool changed;
} ordering;

static int32_t knowledge(const ordering *self, const plan_event *event, size_t word)
{
    return word % self->agents == (size_t)event->agent ? event->number
           : event->clock                              ? event->clock[word]
                                                       : 0;
}

static void raise_to(ordering *self, int32_t *word, int32_t value)
{
    self->changed |= value > *word;
    *word = MAX(*word, value);
}

static void join(ordering *self, plan_event *event, const plan_event *earlier, bool strongly)
{
    int32_t *own = event->clock;
    const int32_t *theirs = earlier->clock;
    int32_t gain = 0;
    for (size_t word = 0, words = (strongly ? 2 : 1) * self->agents; theirs && word < words;
         word++) {
        gain |= theirs[word] > own[word];
        own[word] = MAX(own[word], theirs[word]);
    }
    self->changed |= gain;
    raise_to(self, &own[earlier->agent], earlier->number);
    if (strongly)
        raise_to(self, &own[self->agents + earlier->agent], earlier->number);
}

static bool is_relaxed(const plan_analysis *analysis, const plan_event *event)
{
    int32_t rank = analysis->agents.items[event->agent].rank;
    return analysis->plan->ranks[rank]
        .blocks.items[event->block]
        .items[event->step->origin]
        .relaxed;
}

static int compare_numbers(const void *a, const void *b)
{
    return *(const int32_t *)a - *(const int32_t *)b;
}

/*
 * Handles a counter on which several blocks post or take. A take needs one post for each take up to
 * and including itself, and any post that does not come after it will do. So it is ordered only
 * after what that many of those posts are ordered after.
 */
static primuscomm_status join_any_posts(ordering *self, plan_event *take,
                                        const plan_counter_uses *counter_use)
{
    const plan_analysis *analysis = self->analysis;
    int64_t needed = -take->step->amount;
    EACH (id, counter_use->takes)
        needed += plan_comes_before(analysis, &analysis->events.items[*id], take, false);
    AUTO_FREE int32_t *known = NULL;
    ALLOCATE(known, counter_use->posts.count);
    for (size_t word = 0; needed > 0 && word < (is_relaxed(analysis, take) ? 1 : 2) * self->agents;
         word++) {
        size_t count = 0, informed = 0;
        EACH (id, counter_use->posts) {
            const plan_event *post = &analysis->events.items[*id];
            if (plan_comes_before(analysis, take, post, false))
                continue;
            known[count] = word >= self->agents && is_relaxed(analysis, post)
                               ? 0
                               : knowledge(self, post, word);
            informed += known[count++] > take->clock[word];
        }
        if ((size_t)needed > count || count - informed >= (size_t)needed)
            continue;
        qsort(known, count, sizeof *known, compare_numbers);
        raise_to(self, &take->clock[word], known[needed - 1]);
    }
    return PRIMUSCOMM_OK;
}

static primuscomm_status join_posts(ordering *self, plan_event *event)
{
    const plan_analysis *analysis = self->analysis;
    const plan_counter_uses *counter_use = plan_uses_of(analysis, event);
    int64_t amount = event->step->amount;
    if (event->step->kind == STEP_TAKE && counter_use->is_shared)
        return join_any_posts(self, event, counter_use);
    int64_t first = event->step->kind == STEP_TAKE ? event->turn - amount : amount - event->turn;
    int64_t end = event->step->kind == STEP_TAKE ? first + 1 : amount;
    for (int64_t i = MAX(first, 0); i < end; i++) {
        const plan_event *post = &analysis->events.items[counter_use->posts.items[i]];
        join(self, event, post, !is_relaxed(analysis, post) && !is_relaxed(analysis, event));
    }
    return PRIMUSCOMM_OK;
}

static bool reads_packets(const plan_event *event)
{
    return plan_event_is(event, STEP_MOVE) && event->places->area == AREA_PACKETS;
}

static primuscomm_status set_clock(ordering *self, plan_event *event)
{
    plan_analysis *analysis = self->analysis;
    bool waits = plan_event_is(event, STEP_TAKE) || plan_event_is(event, STEP_AWAIT);
    const plan_event *previous =
        event->previous == NONE ? NULL : &analysis->events.items[event->previous];
    if (!previous || (!waits && !reads_packets(event) && event->after == NONE)) {
        event->clock = previous ? previous->clock : NULL;
        return PRIMUSCOMM_OK;
    }
    if (!event->owns_clock) {
        if ((analysis->clock_words += 2 * self->agents) > CLOCK_WORD_LIMIT)
            return FAIL(PRIMUSCOMM_BAD_PLAN, "the plan has too many blocks and waits to verify");
        ALLOCATE(event->clock, 2 * self->agents);
        event->owns_clock = true;
    }
    join(self, event, previous, true);
    if (event->after != NONE)
        join(self, event, &analysis->events.items[event->after], true);
    /* A packet orders only its own data. */
    for (int32_t i = 0; reads_packets(event) && i < event->step->sources; i++)
        if (event->places[i].area == AREA_PACKETS)
            join(self, event,
                 &analysis->events
                      .items[plan_cell_at(analysis, event->places[i], event->first)->first_writer],
                 false);
    return waits ? join_posts(self, event) : PRIMUSCOMM_OK;
}

/* Sets each barrier's `turn` to its number of blocks. If more blocks than that use it, it is
 * undefined which of them synchronize. */
static primuscomm_status size_barriers(plan_analysis *self)
{
    EACH (event, self->events) {
        if (!plan_event_is(event, STEP_AWAIT))
            continue;
        int32_t rank = self->agents.items[event->agent].rank;
        event->turn = (int32_t)self->plan->ranks[rank]
                          .blocks.items[event->block]
                          .items[event->step->origin]
                          .step.amount;
        int32_t arrival = self->events.items[event->previous].turn;
        if (arrival >= event->step->amount || arrival < event->step->amount - event->turn) {
            event->at_fault = true;
            TRY(plan_report(self, "race",
                            "%s is a barrier of %d blocks, but others use it too, so it is open "
                            "which of them synchronize",
                            NAME_OF(event), event->turn));
        }
    }
    return PRIMUSCOMM_OK;
}

static primuscomm_status check_counters(plan_analysis *self)
{
    for (plan_counter_uses *counter_use = self->counter_uses;
         counter_use < self->counter_uses + self->counter_count; counter_use++) {
        plan_event *last = NULL;
        EACH (id, counter_use->takes) {
            plan_event *take = &self->events.items[*id];
            if (last && !plan_comes_before(self, last, take, false))
                TRY(plan_report(
                    self, "warning",
                    "%s and %s compete for %s; only one of their orders is checked for deadlock",
                    NAME_OF(last), NAME_OF(take), PLACE_OF(*take->places, 0)));
            last = take;
        }
        if (!last || counter_use->posts.count == counter_use->takes.count)
            continue;
        last->at_fault = true;
        TRY(plan_report(self, "imbalance",
                        "%s gets %zu signals and %zu waits, the last being %s; the next launch "
                        "would start out of step",
                        PLACE_OF(*last->places, 0), counter_use->posts.count,
                        counter_use->takes.count, NAME_OF(last)));
    }
    return PRIMUSCOMM_OK;
}

primuscomm_status plan_find_order(plan_analysis *analysis)
{
    TRY(size_barriers(analysis));
    bool any_shared = false;
    for (size_t i = 0; i < analysis->counter_count; i++)
        any_shared |= analysis->counter_uses[i].is_shared && analysis->counter_uses[i].takes.count;
    ordering self = {analysis, analysis->agents.count, true};
    /* Each round only adds orderings that really hold, so it is safe to stop after any round. */
    for (int round = 0; self.changed && round < (any_shared ? MOST_ROUNDS : 1); round++) {
        self.changed = false;
        EACH (id, analysis->order)
            TRY(set_clock(&self, &analysis->events.items[*id]));
    }
    return check_counters(analysis);
}
