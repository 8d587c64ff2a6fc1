/*
 * Each rank gets one share of the array from all the others and reduces it. That moves no more than
 * a ring would, and lets every element be folded in the order of ranks, in one place.
 */
#include "../plan/select.h"
#include "boards.h"
#include "collectives.h"

enum { HOST_SCRATCH = 8 << 20, GPU_SCRATCH = 256 << 20, GATHERED_BYTES = 32 << 10 };
enum { TO_ALL = -1, TO_NOBODY = -2 };

typedef struct {
    comm_call call;
    comm_reduction how;
    const char *from;
    char *to;
    size_t bytes, share;
    int32_t recipient; /* of the other ranks' results */
} job;

/* Rank r's bytes lie at others + r * stride, except for this rank's own. */
static primuscomm_status fold(const job *self, const char *own, const char *others, size_t stride,
                              char *to, size_t bytes)
{
    const primuscomm_group *group = self->call.group;
    size_t count = bytes / primuscomm_type_size(self->how.type);
    if (!count)
        return PRIMUSCOMM_OK;
    if (self->call.gpu) {
        reduce_arguments args = {others,
                                 own,
                                 to,
                                 (int64_t)stride,
                                 (int64_t)count,
                                 group->rank,
                                 group->size,
                                 group->size,
                                 self->how.type,
                                 self->how.op,
                                 comm_gpu_blocks((int64_t)count, BLOCK_THREADS)};
        return comm_gpu_launch(self->call.gpu, KERNEL_primuscomm_reduce_ranks, args.blocks, &args,
                               self->call.stream);
    }
    const void *sources[group->size];
    for (int32_t rank = 0; rank < group->size; rank++)
        sources[rank] = rank == group->rank ? own : others + rank * stride;
    comm_reduce(self->how, sources, group->size, to, NULL, count);
    return PRIMUSCOMM_OK;
}

typedef struct {
    size_t start, bytes;
} span;

static span piece_of(const job *self, int32_t rank, size_t offset, size_t piece)
{
    size_t end = MIN((rank + 1) * self->share, self->bytes),
           start = MIN(rank * self->share + offset, end);
    return (span){start, MIN(piece, end - start)};
}

static primuscomm_status reduce_piece(job *self, char *scratch, size_t offset, size_t piece)
{
    comm_call *call = &self->call;
    primuscomm_group *group = call->group;
    span own = piece_of(self, group->rank, offset, piece);
    for (int32_t step = 1; step < group->size; step++) {
        span theirs = piece_of(self, comm_ahead(group, step), offset, piece);
        comm_add_receive(call, comm_behind(group, step), scratch + comm_behind(group, step) * piece,
                         own.bytes);
        comm_add_send(call, comm_ahead(group, step), self->from + theirs.start, theirs.bytes);
    }
    TRY(comm_flush(call));
    bool collects = self->recipient == TO_ALL || self->recipient == group->rank;
    char *result = collects                       ? self->to + own.start
                   : self->recipient == TO_NOBODY ? self->to + offset
                                                  : scratch + group->rank * piece;
    TRY(fold(self, self->from + own.start, scratch, piece, result, own.bytes));
    for (int32_t step = 1; step < group->size; step++) {
        span theirs = piece_of(self, comm_behind(group, step), offset, piece);
        if (collects)
            comm_add_receive(call, comm_behind(group, step), self->to + theirs.start, theirs.bytes);
        if (self->recipient == TO_ALL || self->recipient == comm_ahead(group, step))
            comm_add_send(call, comm_ahead(group, step), result, own.bytes);
    }
    return comm_flush(call);
}

static primuscomm_status reduce_shares(job *self)
{
    comm_call *call = &self->call;
    size_t ranks = call->group->size;
    if (!self->bytes)
        return comm_barrier(call);
    size_t most = (call->gpu ? GPU_SCRATCH : HOST_SCRATCH) / ranks;
    size_t piece = ROUND_UP(MIN(self->share, most), 64);
    char *scratch;
    TRY(comm_scratch(call, piece * ranks, &scratch));
    TRY(comm_prepare(call, 2 * ranks));
    for (size_t offset = 0; offset < self->share; offset += piece)
        TRY(reduce_piece(self, scratch, offset, piece));
    return PRIMUSCOMM_OK;
}

static primuscomm_status open_job(job *self, primuscomm_group *group, const primuscomm_queue *queue,
                                  size_t count, primuscomm_type type, primuscomm_op op)
{
    TRY(comm_check_reduction(type, op));
    TRY(comm_check_arrays(count, self->from,
                          self->recipient < 0 || self->recipient == group->rank ? self->to
                                                                                : self->from));
    self->call =
        comm_call_of(group, queue, 'r', count, (uint64_t)self->recipient << 16 | type << 8 | op);
    self->how = (comm_reduction){type, op, group->size};
    self->bytes = count * primuscomm_type_size(type);
    return PRIMUSCOMM_OK;
}

static primuscomm_status reduce_whole(job *self)
{
    size_t ranks = self->call.group->size;
    self->share = ROUND_UP((self->bytes + ranks - 1) / ranks, 64);
    return reduce_shares(self);
}

static primuscomm_status allreduce(primuscomm_group *group, const void *from, void *to,
                                   size_t count, primuscomm_type type, primuscomm_op op,
                                   const primuscomm_queue *queue)
{
    job self = {.from = from, to, .recipient = TO_ALL};
    TRY(open_job(&self, group, queue, count, type, op));
    RUN_PLAN_IF_CHOSEN(group, PRIMUSCOMM_ALLREDUCE, from, to, self.bytes, type, op, queue);
    if (comm_boards_serve(&self.call))
        return comm_boards_allreduce(&self.call, from, to, count, self.how);
    if (self.bytes * group->size > GATHERED_BYTES)
        return reduce_whole(&self);
    char *all;
    TRY(comm_scratch(&self.call, self.bytes * group->size, &all));
    TRY(comm_allgather(&self.call, from, all, self.bytes));
    TRY(fold(&self, from, all, self.bytes, to, self.bytes));
    return comm_finish(&self.call);
}

primuscomm_status primuscomm_allreduce(primuscomm_group *group, const void *from, void *to,
                                       size_t count, primuscomm_type type, primuscomm_op op,
                                       const primuscomm_queue *queue)
{
    return GROUP_CALL(group, "an allreduce", allreduce(group, from, to, count, type, op, queue));
}

static primuscomm_status reduce_scatter(job *self, const primuscomm_queue *queue)
{
    self->share = self->bytes;
    self->bytes *= self->call.group->size;
    RUN_PLAN_IF_CHOSEN(self->call.group, PRIMUSCOMM_REDUCE_SCATTER, self->from, self->to,
                       self->bytes, self->how.type, self->how.op, queue);
    return reduce_shares(self);
}

primuscomm_status primuscomm_reduce_scatter(primuscomm_group *group, const void *from, void *to,
                                            size_t count, primuscomm_type type, primuscomm_op op,
                                            const primuscomm_queue *queue)
{
    job self = {.from = from, to, .recipient = TO_NOBODY};
    return GROUP_CALL(group, "a reduce-scatter",
                      open_job(&self, group, queue, count, type, op)
                          ?: reduce_scatter(&self, queue));
}

primuscomm_status primuscomm_reduce(primuscomm_group *group, const void *from, void *to,
                                    size_t count, primuscomm_type type, primuscomm_op op,
                                    int32_t root, const primuscomm_queue *queue)
{
    job self = {.from = from, to, .recipient = root};
    return GROUP_CALL(group, "a reduce", comm_check_root(group, root) ?: open_job(&self, group, queue, count, type, op) ?: reduce_whole(&self));
}
