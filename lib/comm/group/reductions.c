/*
 * Each rank gets one share of the array from all the others and reduces it. That moves no more than
 * a ring would, and lets every element be folded in the order of ranks, in one place.
 */
#include "collectives.h"
#include "shm_collectives.h"

enum { SCRATCH_BYTES = 8 << 20, GATHERED_BYTES = 32 << 10 };

typedef struct {
    comm_call call;
    comm_reduction how;
    const char *from;
    char *to;
    size_t bytes, share;
    int32_t recipient; /* of the other ranks' results */
} reduction;

/* Rank r's bytes lie at others + r * stride, except for this rank's own. */
static void fold(const reduction *self, const char *own, const char *others, size_t stride,
                 char *to, size_t bytes)
{
    const primuscomm_group *group = self->call.group;
    size_t count = bytes / primuscomm_type_size(self->how.type);
    if (!count)
        return;
    const void *sources[group->size];
    for (int32_t rank = 0; rank < group->size; rank++)
        sources[rank] = rank == group->rank ? own : others + rank * stride;
    comm_reduce(self->how, sources, group->size, to, NULL, count);
}

typedef struct {
    size_t start, bytes;
} span;

static span piece_of(const reduction *self, int32_t rank, size_t offset, size_t piece)
{
    size_t end = MIN((rank + 1) * self->share, self->bytes),
           start = MIN(rank * self->share + offset, end);
    return (span){start, MIN(piece, end - start)};
}

static primuscomm_status reduce_piece(reduction *self, char *scratch, size_t offset, size_t piece)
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
    char *result = collects                               ? self->to + own.start
                   : self->recipient == TO_EACH_ITS_SHARE ? self->to + offset
                                                          : scratch + group->rank * piece;
    fold(self, self->from + own.start, scratch, piece, result, own.bytes);
    for (int32_t step = 1; step < group->size; step++) {
        span theirs = piece_of(self, comm_behind(group, step), offset, piece);
        if (collects)
            comm_add_receive(call, comm_behind(group, step), self->to + theirs.start, theirs.bytes);
        if (self->recipient == TO_ALL || self->recipient == comm_ahead(group, step))
            comm_add_send(call, comm_ahead(group, step), result, own.bytes);
    }
    return comm_flush(call);
}

static primuscomm_status reduce_shares(reduction *self)
{
    comm_call *call = &self->call;
    size_t ranks = call->group->size;
    if (!self->bytes)
        return comm_barrier(call);
    size_t most = SCRATCH_BYTES / ranks;
    size_t piece = ROUND_UP(MIN(self->share, most), 64);
    char *scratch;
    TRY(comm_scratch(call->group, piece * ranks, &scratch));
    TRY(comm_prepare(call, 2 * ranks));
    for (size_t offset = 0; offset < self->share; offset += piece)
        TRY(reduce_piece(self, scratch, offset, piece));
    return PRIMUSCOMM_OK;
}

primuscomm_status comm_reduce_ranks(comm_call *call, const void *from, void *to, size_t count,
                                    comm_reduction how, int32_t recipient)
{
    if (recipient == TO_ALL && comm_shm_can_serve(call))
        return comm_shm_allreduce(call, from, to, count, how);
    size_t ranks = call->group->size, bytes = count * primuscomm_type_size(how.type);
    reduction self = {*call,    how, from, to, bytes, ROUND_UP((bytes + ranks - 1) / ranks, 64),
                      recipient};
    if (recipient == TO_EACH_ITS_SHARE) {
        self.share = bytes;
        self.bytes *= ranks;
    }
    if (recipient != TO_ALL || bytes * ranks > GATHERED_BYTES)
        return reduce_shares(&self);
    char *all;
    TRY(comm_scratch(call->group, bytes * ranks, &all));
    TRY(comm_allgather(call, from, all, bytes));
    fold(&self, from, all, bytes, to, bytes);
    return PRIMUSCOMM_OK;
}
