/*
 * On the CPU, dispatch is a scatter and combine is a gather. Each destination's rows lie together
 * in a packed array, and travel as one message.
 */
#include "../src/device.h"
#include "route.h"

typedef struct {
    const primuscomm_route *route;
    comm_call call;
    char *received;
    size_t row_bytes;
    char **first_rows;
    primuscomm_row_table table;
} row_exchange;

static primuscomm_device cpu;

static void close_exchange(row_exchange *self)
{
    free(self->first_rows);
}

static char *received_row(const row_exchange *self, int32_t bin, int64_t row)
{
    return self->received ? self->received + (bin * self->route->bin_rows + row) * self->row_bytes
                          : NULL;
}

static primuscomm_status open_exchange(row_exchange *self, bool is_combine)
{
    const primuscomm_route *route = self->route;
    self->call =
        comm_call_of(route->group, is_combine ? 'C' : 'D', self->row_bytes, route->bin_rows);
    ALLOCATE(self->first_rows, route->destinations);
    int32_t rank = route->group->rank;
    size_t rows = 0;
    for (int32_t to = 0; to < route->destinations; to++)
        rows += comm_route_count(route, rank, to);
    char *packed;
    TRY(comm_scratch(route->group, rows * self->row_bytes, &packed));
    for (int32_t to = 0; to < route->destinations; to++) {
        self->first_rows[to] =
            to / route->bins == rank
                ? received_row(self, to % route->bins, comm_route_rows_before(route, rank, to))
                : packed;
        packed += comm_route_count(route, rank, to) * self->row_bytes;
    }
    self->table = route->table;
    self->table.first_rows = (void *const *)self->first_rows;
    return PRIMUSCOMM_OK;
}

static primuscomm_status transfer_rows(row_exchange *self, bool is_combine)
{
    const primuscomm_route *route = self->route;
    comm_call *call = &self->call;
    primuscomm_group *group = call->group;
    TRY(comm_prepare(call, 2 * (size_t)route->destinations));
    for (int32_t step = 1; step < group->size; step++)
        for (int32_t bin = 0; bin < route->bins; bin++) {
            int32_t source = comm_behind(group, step), own = group->rank * route->bins + bin;
            int32_t target = comm_ahead(group, step), theirs = target * route->bins + bin;
            primuscomm_transfer both[] = {
                {received_row(self, bin, comm_route_rows_before(route, source, own)),
                 comm_route_count(route, source, own) * self->row_bytes, source, is_combine},
                {self->first_rows[theirs],
                 comm_route_count(route, group->rank, theirs) * self->row_bytes, target,
                 !is_combine}};
            for (size_t i = 0; i < COUNT(both); i++)
                if (both[i].bytes)
                    call->transfers[call->count++] = both[i];
        }
    return comm_flush(call);
}

primuscomm_status comm_route_dispatch(const primuscomm_route *route, const void *tokens,
                                      size_t row_bytes, void *received)
{
    __attribute__((cleanup(close_exchange)))
    row_exchange self = {route, .received = received, row_bytes};
    TRY(open_exchange(&self, false));
    TRY(primuscomm_ep_scatter(&cpu, &self.table, tokens, row_bytes, NULL));
    return transfer_rows(&self, false);
}

primuscomm_status comm_route_combine(const primuscomm_route *route, const void *received,
                                     const primuscomm_row_sum *sum, void *tokens)
{
    __attribute__((cleanup(close_exchange))) row_exchange self = {
        route, .received = (char *)received, sum->hidden * primuscomm_type_size(sum->type)};
    TRY(open_exchange(&self, true));
    TRY(transfer_rows(&self, true));
    return primuscomm_ep_gather(&cpu, &self.table, sum, tokens, NULL);
}
