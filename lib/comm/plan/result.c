/* Whether the outputs hold what the plan's collective says. */
#include "../group/keyed_hash.h"
#include "analysis.h"

#include <inttypes.h>

plan_value plan_input_value(int32_t rank, int64_t cell)
{
    return (plan_value){comm_keyed_hash((comm_key){{rank}}, &cell, sizeof cell),
                        (uint64_t)1 << rank % 64, 1, (int32_t)cell};
}

static plan_value expected_value(const plan_analysis *self, int32_t rank, int64_t cell)
{
    const primuscomm_plan_facts *facts = &self->plan->facts;
    int64_t cells = facts->output_chunks * self->geometry.chunk, share = cells / facts->ranks;
    if (facts->collective == PRIMUSCOMM_ALLGATHER || facts->collective == PRIMUSCOMM_ALLTOALL)
        return plan_input_value((int32_t)(cell / share),
                                cell % share +
                                    (facts->collective == PRIMUSCOMM_ALLTOALL ? rank * share : 0));
    cell += facts->collective == PRIMUSCOMM_REDUCE_SCATTER ? rank * cells : 0;
    plan_value sum = {.terms = facts->ranks, (int32_t)cell};
    for (int32_t source = 0; source < facts->ranks; source++) {
        plan_value term = plan_input_value(source, cell);
        sum.hash += term.hash;
        sum.ranks |= term.ranks;
    }
    return sum;
}

static const char *describe(const plan_analysis *self, plan_value value, char *text,
                            size_t capacity)
{
    if (!value.terms)
        return "data that nothing has written";
    size_t length =
        value.terms > 1 ? snprintf(text, capacity, "a sum of %u, such as ", value.terms) : 0;
    length += snprintf(text + length, capacity - length, "input chunk %" PRId64 ", from rank",
                       value.a_cell / self->geometry.chunk);
    for (int rank = 0; rank < 64 && length < capacity; rank++)
        if (value.ranks >> rank & 1)
            length += snprintf(text + length, capacity - length, " %d", rank);
    return text;
}

static primuscomm_status check_cell(plan_analysis *self, plan_place place, int64_t index,
                                    plan_value wanted)
{
    const plan_cell *cell = plan_cell_at(self, place, index);
    if (cell->value.terms && cell->value.hash == wanted.hash)
        return PRIMUSCOMM_OK;
    char found[256], expected[256];
    plan_event *writer = cell->last_writer == NONE ? NULL : &self->events.items[cell->last_writer];
    if (writer)
        writer->at_fault = true;
    return plan_report(self, "result", "%s ends as %s, and must be %s; %s writes it last",
                       PLACE_OF(place, index), describe(self, cell->value, found, sizeof found),
                       describe(self, wanted, expected, sizeof expected),
                       writer ? NAME_OF(writer) : "nothing");
}

primuscomm_status plan_check_result(plan_analysis *self)
{
    const primuscomm_plan_facts *facts = &self->plan->facts;
    if (facts->collective == PRIMUSCOMM_OTHER_COLLECTIVE)
        return plan_report(self, "warning",
                           "the result is not checked, since the collective is none of allreduce, "
                           "allgather, reducescatter and alltoall");
    for (int64_t cell = 0; cell < facts->output_chunks * self->geometry.chunk; cell++) {
        plan_value wanted = expected_value(self, 0, cell);
        for (int32_t rank = 0; rank < facts->ranks; rank++)
            TRY(check_cell(self, (plan_place){rank, AREA_OUTPUT}, cell,
                           facts->collective == PRIMUSCOMM_ALLREDUCE
                               ? wanted
                               : expected_value(self, rank, cell)));
    }
    for (int32_t rank = 0; !facts->in_place && rank < facts->ranks; rank++)
        for (int64_t cell = 0; cell < facts->input_chunks * self->geometry.chunk; cell++)
            TRY(check_cell(self, (plan_place){rank, AREA_INPUT}, cell,
                           plan_input_value(rank, cell)));
    return PRIMUSCOMM_OK;
}
