/* Which sizes are analysed, and the findings. */
#include "analysis.h"

#include <inttypes.h>
#include <stdarg.h>

enum { LINES_OF_A_KIND = 6, SHARE_LIMIT = 1 << 24, CREDIT_LIMIT = 64 };

primuscomm_status plan_report(plan_analysis *self, const char *kind, const char *format, ...)
{
    plan_findings *findings = self->findings;
    findings->is_faulty |= strcmp(kind, "warning") != 0;
    int same_kind = 0;
    EACH (line, findings->lines)
        same_kind += strncmp(*line, kind, strlen(kind)) == 0;
    if (same_kind == LINES_OF_A_KIND)
        return PRIMUSCOMM_OK;
    AUTO_FREE char *text = NULL;
    ALLOCATE(text, ERROR_CAPACITY);
    int length = snprintf(text, ERROR_CAPACITY, "%s: ", kind);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + length, ERROR_CAPACITY - length, format, arguments);
    va_end(arguments);
    EACH (line, findings->lines)
        if (strcmp(*line, text) == 0)
            return PRIMUSCOMM_OK;
    PUSH(findings->lines, text);
    text = NULL;
    return PRIMUSCOMM_OK;
}

const char *plan_name_event(const plan_analysis *self, const plan_event *event, char *text)
{
    plan_name_op(self->plan, self->agents.items[event->agent].rank, event->block,
                 event->step->origin, text, OP_NAME_BYTES);
    return text;
}

const char *plan_name_place(const plan_analysis *self, plan_place place, int64_t cell, char *text)
{
    static const char *const areas[] = {"input chunk", "output chunk", "scratch chunk",
                                        "the packets in scratch chunk"};
    static const char *const counters[] = {"memory channel", "port channel", "semaphore",
                                           "barrier"};
    const plan_counter_name *name =
        place.area == AREA_COUNTERS ? &self->plan->ranks[place.rank].counters.items[place.offset]
                                    : NULL;
    if (place.area != AREA_COUNTERS)
        snprintf(text, OP_NAME_BYTES, "%s %" PRId64 " of rank %d",
                 areas[(size_t)place.area % COUNT(areas)],
                 (place.offset + cell) / self->geometry.chunk, place.rank);
    else if (name->kind >= COUNTER_SEMAPHORE)
        snprintf(text, OP_NAME_BYTES, "%s %" PRIu64 " of rank %d", counters[name->kind],
                 name->number, place.rank);
    else
        snprintf(text, OP_NAME_BYTES, "%s %" PRIu64 " from rank %d to rank %d",
                 counters[name->kind], name->number, name->peer, place.rank);
    return text;
}

static int64_t common_divisor(int64_t a, int64_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

static void add_geometry(plan_geometry *all, size_t *count, plan_geometry even, int64_t chunk)
{
    for (size_t i = 0; i < *count; i++)
        if (all[i].chunk == chunk)
            return;
    even.chunk = chunk;
    if (chunk && *count < MOST_GEOMETRIES)
        all[(*count)++] = even;
}

/*
 * Sizes matter only through how groups of blocks share an operand, and how many passes a pipeline
 * makes. So these are: even shares, uneven ones, too few cells to share, two and a half passes
 * beyond what a semaphore starts with, and the size at which each pipeline needs a second pass.
 */
size_t plan_geometries(const primuscomm_plan *plan, plan_geometry *all)
{
    int64_t shares = 1, unit = 0, largest_unit = 0, credits = 0;
    for (int32_t rank = 0; rank < plan->facts.ranks; rank++)
        EACH (block, plan->ranks[rank].blocks)
            EACH (one, *block) {
                if (one->step.kind == STEP_MOVE && shares < SHARE_LIMIT)
                    shares *= one->parts / MAX(common_divisor(shares, one->parts), 1);
                if (one->step.kind == STEP_TAKE && one->pipeline_bytes)
                    credits = MAX(credits, MIN(one->step.amount, CREDIT_LIMIT));
                unit = common_divisor(unit, one->pipeline_bytes);
                largest_unit = MAX(largest_unit, one->pipeline_bytes);
            }
    plan_geometry even = {shares, 1, unit ?: 1, 2 * shares};
    size_t count = 0;
    add_geometry(all, &count, even, shares);
    add_geometry(all, &count, even, shares > 1 ? shares + 1 : 0);
    add_geometry(all, &count, even, 1);
    if (!unit)
        return count;
    add_geometry(all, &count, even,
                 (5 + 2 * credits) * shares * MIN(largest_unit / unit, SHARE_LIMIT));
    for (int32_t rank = 0; rank < plan->facts.ranks; rank++)
        EACH (block, plan->ranks[rank].blocks)
            EACH (one, *block)
                if (one->pipeline_bytes)
                    add_geometry(all, &count, even,
                                 1 + 2 * shares * MIN(one->pipeline_bytes / unit, SHARE_LIMIT) /
                                         one->pipeline_chunks);
    return count;
}

primuscomm_status plan_analyse(plan_analysis *self)
{
    bool finished;
    TRY(plan_analysis_open(self));
    TRY(plan_simulate(self, &finished));
    if (!finished)
        return PRIMUSCOMM_OK;
    TRY(plan_find_order(self));
    TRY(plan_find_races(self));
    /* After a race, the result is only that of one schedule. */
    return self->findings->is_faulty ? PRIMUSCOMM_OK : plan_check_result(self);
}

void plan_findings_release(plan_findings *findings)
{
    EACH (line, findings->lines)
        free(*line);
    free(findings->lines.items);
}

static primuscomm_status verify(primuscomm_plan *plan)
{
    __attribute__((cleanup(plan_findings_release))) plan_findings findings = {0};
    plan_geometry all[MOST_GEOMETRIES];
    size_t count = plan_geometries(plan, all), orders = plan->uses[AREA_PACKETS] ? 2 : 1;
    for (size_t i = 0; i < count * orders && !findings.is_faulty; i++) {
        __attribute__((cleanup(plan_analysis_release)))
        plan_analysis analysis = {plan, all[i / orders], i % orders, &findings};
        TRY(plan_analyse(&analysis));
    }
    ALLOCATE(plan->findings, findings.lines.count * ERROR_CAPACITY + 1);
    char *end = plan->findings;
    for (int warnings = 0; warnings < 2; warnings++)
        EACH (line, findings.lines)
            if ((**line == 'w') == warnings)
                end = stpcpy(stpcpy(end, *line), "\n");
    plan->is_faulty = findings.is_faulty;
    return PRIMUSCOMM_OK;
}

primuscomm_status primuscomm_plan_verify(primuscomm_plan *plan, const char **findings)
{
    REQUIRE(plan, "the plan is NULL");
    if (findings)
        *findings = "";
    if (!plan->findings)
        TRY(verify(plan));
    if (findings)
        *findings = plan->findings;
    return plan->is_faulty ? FAIL(PRIMUSCOMM_BAD_PLAN, "%.*s", (int)strcspn(plan->findings, "\n"),
                                  plan->findings)
                           : PRIMUSCOMM_OK;
}
