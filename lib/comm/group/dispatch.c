/*
 * Dispatch and combine are one scatter or gather over a table with a row address for each
 * destination. On the GPUs of one host it points into the other ranks' windows. Elsewhere it points
 * into a packed array, which messages carry.
 */
#include "../src/reference.h"
#include "route.h"
#include "windows.h"

typedef struct {
    const primuscomm_route *route;
    comm_call call, on_host;
    primuscomm_device device;
    char *received;
    size_t row_bytes;
    char **first_rows;
    char *window; /* this rank's, if the table points into windows */
    primuscomm_row_table table;
} passage;

static void close_passage(passage *self)
{
    free(self->first_rows);
}

static int32_t own_destination(const passage *self, int32_t bin)
{
    return self->call.group->rank * self->route->bins + bin;
}

static char *received_row(const passage *self, int32_t bin, int64_t row)
{
    return self->received ? self->received + (bin * self->route->bin_rows + row) * self->row_bytes
                          : NULL;
}

static size_t bin_bytes(const passage *self, int32_t destination)
{
    return comm_route_rows_before(self->route, self->call.group->size, destination) *
           self->row_bytes;
}

static primuscomm_status point_at_packed(passage *self)
{
    const primuscomm_route *route = self->route;
    int32_t rank = self->call.group->rank;
    size_t rows = 0;
    for (int32_t to = 0; to < route->destinations; to++)
        rows += comm_route_count(route, rank, to);
    char *packed;
    TRY(comm_scratch(&self->call, rows * self->row_bytes, &packed));
    for (int32_t to = 0; to < route->destinations; to++) {
        self->first_rows[to] =
            to / route->bins == rank
                ? received_row(self, to % route->bins, comm_route_rows_before(route, rank, to))
                : packed;
        packed += comm_route_count(route, rank, to) * self->row_bytes;
    }
    return PRIMUSCOMM_OK;
}

static primuscomm_status copy_bins(const passage *self, bool into_window)
{
    char *packed = self->window;
    for (int32_t bin = 0; bin < self->route->bins; bin++) {
        size_t bytes = bin_bytes(self, own_destination(self, bin));
        char *rows = received_row(self, bin, 0);
        TRY(comm_copy(&self->call, into_window ? packed : rows, into_window ? rows : packed,
                      bytes));
        packed += bytes;
    }
    return comm_finish(&self->call);
}

/* A window holds its rank's bins without gaps. Whoever gives out its ticket is done with it. */
static primuscomm_status point_at_windows(passage *self, bool filled)
{
    const primuscomm_route *route = self->route;
    primuscomm_group *group = self->call.group;
    AUTO_FREE comm_ticket *tickets = NULL;
    ALLOCATE(tickets, group->size);
    size_t bytes = primuscomm_ep_received(route, -1) * self->row_bytes;
    TRY(comm_window_reserve(&self->call, WINDOW_SCRATCH, bytes, &self->window,
                            &tickets[group->rank]));
    if (filled)
        TRY(copy_bins(self, true));
    TRY(comm_allgather(&self->on_host, &tickets[group->rank], (char *)tickets, sizeof *tickets));
    char *bin = NULL;
    for (int32_t to = 0; to < route->destinations; bin += bin_bytes(self, to++)) {
        if (to % route->bins == 0)
            TRY(comm_window_of(&self->call, to / route->bins, &tickets[to / route->bins], &bin));
        self->first_rows[to] =
            bin + comm_route_rows_before(route, group->rank, to) * self->row_bytes;
    }
    return PRIMUSCOMM_OK;
}

static primuscomm_status open_passage(passage *self, const primuscomm_queue *queue, bool returning)
{
    const primuscomm_route *route = self->route;
    self->call =
        comm_call_of(route->group, queue, returning ? 'C' : 'D', self->row_bytes, route->bin_rows);
    self->on_host = (comm_call){route->group, .signature = self->call.signature};
    self->device.gpu = self->call.gpu;
    REQUIRE(self->call.gpu == route->gpu, "the route was made for another device");
    REQUIRE(self->row_bytes <= INT32_MAX, "a row of %zu bytes is too long", self->row_bytes);
    REQUIRE(self->received || !self->row_bytes || !primuscomm_ep_received(route, -1),
            "the received rows are NULL");
    ALLOCATE(self->first_rows, route->destinations);
    TRY(self->call.gpu && route->group->hosts == 1 && comm_uses_ipc()
            ? point_at_windows(self, returning)
            : point_at_packed(self));
    self->table = route->table;
    self->table.aligned = self->window || (uintptr_t)self->received % 16 == 0;
    char *list = (char *)self->first_rows;
    size_t bytes = route->destinations * sizeof *self->first_rows;
    if (self->call.gpu)
        TRY(comm_window_reserve(&self->call, WINDOW_TABLE, bytes, &list, NULL));
    self->table.first_rows = (void *const *)list;
    return comm_copy(&self->call, list, self->first_rows, bytes);
}

static primuscomm_status carry(passage *self, bool returning)
{
    const primuscomm_route *route = self->route;
    comm_call *call = &self->call;
    primuscomm_group *group = call->group;
    TRY(comm_prepare(call, 2 * (size_t)route->destinations));
    for (int32_t step = 1; step < group->size; step++)
        for (int32_t bin = 0; bin < route->bins; bin++) {
            int32_t source = comm_behind(group, step), own = own_destination(self, bin);
            int32_t target = comm_ahead(group, step), theirs = target * route->bins + bin;
            primuscomm_transfer both[] = {
                {received_row(self, bin, comm_route_rows_before(route, source, own)),
                 comm_route_count(route, source, own) * self->row_bytes, source, returning},
                {self->first_rows[theirs],
                 comm_route_count(route, group->rank, theirs) * self->row_bytes, target,
                 !returning}};
            for (size_t i = 0; i < COUNT(both); i++)
                if (both[i].bytes)
                    call->transfers[call->count++] = both[i];
        }
    return comm_flush(call);
}

static primuscomm_status dispatch(const primuscomm_route *route, const void *tokens,
                                  size_t row_bytes, void *received, const primuscomm_queue *queue)
{
    __attribute__((cleanup(close_passage))) passage self = {route, .received = received, row_bytes};
    TRY(open_passage(&self, queue, false));
    TRY(primuscomm_ep_scatter(&self.device, &self.table, tokens, row_bytes, self.call.stream));
    if (!self.window)
        return carry(&self, false);
    TRY(comm_finish(&self.call));
    TRY(comm_barrier(&self.on_host));
    return copy_bins(&self, false);
}

primuscomm_status primuscomm_ep_dispatch(const primuscomm_route *route, const void *tokens,
                                         size_t row_bytes, void *received,
                                         const primuscomm_queue *queue)
{
    REQUIRE(route, "the route is NULL");
    return GROUP_CALL(route->group, "a dispatch",
                      dispatch(route, tokens, row_bytes, received, queue));
}

static primuscomm_status dispatch_topk(const primuscomm_route *route, const float *weights,
                                       int64_t *experts, float *received_weights,
                                       const primuscomm_queue *queue)
{
    const primuscomm_routing *routing = &route->routing;
    REQUIRE(!route->by_expert, "rows that go to one expert each need no topk_idx");
    TRY(dispatch(route, routing->topk_idx, routing->topk * sizeof *experts, experts, queue));
    /* A rank with nothing to send or receive may pass NULL, so all say whether they have weights.
     */
    uint8_t weighted = weights || received_weights;
    TRY(primuscomm_allreduce(route->group, &weighted, &weighted, 1, PRIMUSCOMM_UINT8,
                             PRIMUSCOMM_MAX, NULL));
    if (weighted)
        TRY(dispatch(route, weights, routing->topk * sizeof *weights, received_weights, queue));
    int32_t local = routing->experts / routing->ranks;
    int64_t count = primuscomm_ep_received(route, -1) * routing->topk;
    localize_arguments args = {experts, received_weights,
                               count,   route->group->rank * local,
                               local,   comm_gpu_blocks(count, BLOCK_THREADS)};
    if (!route->gpu || !count)
        return comm_reference_localize(&args), PRIMUSCOMM_OK;
    TRY(comm_gpu_launch(route->gpu, KERNEL_primuscomm_localize, args.blocks, &args, queue->stream));
    return comm_gpu_synchronize(route->gpu, queue->stream);
}

primuscomm_status primuscomm_ep_dispatch_topk(const primuscomm_route *route, const float *weights,
                                              int64_t *received_idx, float *received_weights,
                                              const primuscomm_queue *queue)
{
    REQUIRE(route, "the route is NULL");
    return GROUP_CALL(route->group, "a dispatch",
                      dispatch_topk(route, weights, received_idx, received_weights, queue));
}

static primuscomm_status combine(const primuscomm_route *route, const void *received,
                                 const primuscomm_row_sum *sum, void *tokens,
                                 const primuscomm_queue *queue)
{
    REQUIRE(sum, "the sum is NULL");
    __attribute__((cleanup(close_passage))) passage self = {
        route, .received = (char *)received, sum->hidden * primuscomm_type_size(sum->type)};
    TRY(open_passage(&self, queue, true));
    if (!self.window)
        TRY(carry(&self, true));
    TRY(primuscomm_ep_gather(&self.device, &self.table, sum, tokens, self.call.stream));
    TRY(comm_finish(&self.call));
    return self.window ? comm_barrier(&self.on_host) : PRIMUSCOMM_OK;
}

primuscomm_status primuscomm_ep_combine(const primuscomm_route *route, const void *received,
                                        const primuscomm_row_sum *sum, void *tokens,
                                        const primuscomm_queue *queue)
{
    REQUIRE(route, "the route is NULL");
    return GROUP_CALL(route->group, "a combine", combine(route, received, sum, tokens, queue));
}
