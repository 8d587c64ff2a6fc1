#include "trial.h"

#include "../kernels/arithmetic.h"

#include <ctype.h>

#define FILL_SECONDS 0.02

const char *const trial_names[] = {"allreduce", "allgather", "reducescatter", "alltoall",
                                   "broadcast", "reduce",    "sendrecv"};

trial_collective trial_find(const char *name)
{
    char plain[32] = "";
    for (size_t length = 0; *name && length < sizeof plain - 1; name++)
        if (isalpha((unsigned char)*name))
            plain[length++] = (char)tolower((unsigned char)*name);
    trial_collective found = 0;
    while (found < COLLECTIVES && strcmp(trial_names[found], plain) != 0)
        found++;
    return found;
}

bool trial_is_cut(trial_collective collective)
{
    return collective == ALLGATHER || collective == REDUCE_SCATTER || collective == ALLTOALL;
}

bool trial_reduces(trial_collective collective)
{
    return collective == ALLREDUCE || collective == REDUCE_SCATTER || collective == REDUCE;
}

static size_t part_of(const trial *self)
{
    return self->count / primuscomm_size(self->group);
}

/* In place, the smaller array lies at this rank's part of the larger. */
static char *array_of(const trial *self, bool output)
{
    bool smaller = self->collective == (output ? REDUCE_SCATTER : ALLGATHER);
    size_t offset = primuscomm_rank(self->group) * part_of(self) * primuscomm_type_size(self->type);
    return self->in_place ? self->arrays[0] + (smaller ? offset : 0) : self->arrays[output];
}

size_t trial_input_bytes(const trial *self)
{
    return (self->collective == ALLGATHER ? part_of(self) : self->count) *
           primuscomm_type_size(self->type);
}

primuscomm_status trial_call(const trial *self)
{
    primuscomm_group *group = self->group;
    char *from = array_of(self, false), *to = array_of(self, true);
    size_t size = primuscomm_type_size(self->type), bytes = self->count * size;
    int32_t rank = primuscomm_rank(group), ranks = primuscomm_size(group);
    if (self->plan)
        return primuscomm_plan_run(
            group, self->plan,
            &(primuscomm_request){(primuscomm_collective)self->collective, from, to,
                                  trial_input_bytes(self), self->type,
                                  trial_reduces(self->collective) ? self->op : PRIMUSCOMM_SUM,
                                  &self->queue});
    switch (self->collective) {
    case ALLREDUCE:
        return primuscomm_allreduce(group, from, to, self->count, self->type, self->op,
                                    &self->queue);
    case ALLGATHER:
        return primuscomm_allgather(group, from, to, part_of(self) * size, &self->queue);
    case REDUCE_SCATTER:
        return primuscomm_reduce_scatter(group, from, to, part_of(self), self->type, self->op,
                                         &self->queue);
    case BROADCAST:
        return primuscomm_broadcast(group, from, to, bytes, 0, &self->queue);
    case REDUCE:
        return primuscomm_reduce(group, from, to, self->count, self->type, self->op, 0,
                                 &self->queue);
    case ALLTOALL:
        return primuscomm_alltoall(group, from, to, part_of(self) * size, &self->queue);
    default:
        return primuscomm_exchange(
            group,
            (primuscomm_transfer[]){{to, bytes, (rank + ranks - 1) % ranks, false},
                                    {from, bytes, (rank + 1) % ranks, true}},
            2, &self->queue);
    }
}

/* The salt changes with each check, so stale data from the previous call cannot pass as a
 * result. */
static size_t salt;

/* Inputs are small enough to be exact in every type. For a product, only one rank has a factor
 * above 1. */
static int input_of(const trial *self, int32_t rank, size_t index)
{
    if (self->op == PRIMUSCOMM_PRODUCT && index % primuscomm_size(self->group) != (size_t)rank)
        return 1;
    return (int)((index * 7 + index / 251 + (size_t)rank * 3 + salt) % 13) + 1;
}

#define STORE_CASE(name, stored, wide, wrapping, widen, narrow)                                    \
    case PRIMUSCOMM_##name:                                                                        \
        ((stored *)to)[index] = narrow((wide)((wide)value / (wide)divisor));                       \
        break;

static void store(primuscomm_type type, void *to, size_t index, int value, int divisor)
{
    switch (type) {
        FOR_EACH_TYPE(STORE_CASE)
    }
}

static int expected_at(const trial *self, size_t index)
{
    int32_t rank = primuscomm_rank(self->group), ranks = primuscomm_size(self->group);
    size_t part = part_of(self);
    if (self->collective == ALLGATHER || self->collective == ALLTOALL)
        return input_of(self, (int32_t)(index / part),
                        index % part + (self->collective == ALLTOALL ? rank * part : 0));
    if (!trial_reduces(self->collective))
        return input_of(self, self->collective == BROADCAST ? 0 : (rank + ranks - 1) % ranks,
                        index);
    index += self->collective == REDUCE_SCATTER ? rank * part : 0;
    int value = input_of(self, 0, index);
    for (int32_t other = 1; other < ranks; other++) {
        int next = input_of(self, other, index);
        value = self->op == PRIMUSCOMM_PRODUCT ? value * next
                : self->op == PRIMUSCOMM_MIN   ? MIN(value, next)
                : self->op == PRIMUSCOMM_MAX   ? MAX(value, next)
                                               : value + next;
    }
    return value;
}

primuscomm_status trial_verify(const trial *self, uint64_t *wrong)
{
    primuscomm_device *device = self->queue.device;
    salt++;
    int32_t rank = primuscomm_rank(self->group);
    size_t size = primuscomm_type_size(self->type);
    size_t inputs = trial_input_bytes(self) / size;
    size_t outputs = self->collective == REDUCE_SCATTER   ? part_of(self)
                     : self->collective == REDUCE && rank ? 0
                                                          : self->count;
    TRY(primuscomm_copy(device, array_of(self, true), memset(self->host, 0, outputs * size),
                        outputs * size, NULL));
    TRY(primuscomm_synchronize(device, NULL));
    for (size_t i = 0; i < inputs; i++)
        store(self->type, self->host, i, input_of(self, rank, i), 1);
    TRY(primuscomm_copy(device, array_of(self, false), self->host, inputs * size, NULL));
    TRY(trial_call(self));
    TRY(primuscomm_copy(device, self->host, array_of(self, true), outputs * size, NULL));
    TRY(primuscomm_synchronize(device, NULL));
    int divisor = trial_reduces(self->collective) && self->op == PRIMUSCOMM_AVERAGE
                      ? primuscomm_size(self->group)
                      : 1;
    *wrong = 0;
    for (size_t i = 0; i < outputs; i++) {
        _Alignas(8) char expected[8];
        store(self->type, expected, 0, expected_at(self, i), divisor);
        *wrong += memcmp(expected, self->host + i * size, size) != 0;
    }
    return primuscomm_allreduce(self->group, wrong, wrong, 1, PRIMUSCOMM_UINT64, PRIMUSCOMM_SUM,
                                NULL);
}

static primuscomm_status time_calls(const trial *self, long iterations, double *seconds)
{
    TRY(primuscomm_barrier(self->group));
    double began = comm_now();
    for (long i = 0; i < iterations; i++)
        TRY(trial_call(self));
    *seconds = (comm_now() - began) / (double)iterations;
    return primuscomm_allreduce(self->group, seconds, seconds, 1, PRIMUSCOMM_FLOAT64,
                                PRIMUSCOMM_AVERAGE, NULL);
}

primuscomm_status trial_time(const trial *self, long iterations, double *seconds)
{
    TRY(time_calls(self, 2, seconds));
    return time_calls(self, iterations ?: (long)MIN(MAX(FILL_SECONDS / *seconds, 3), 1e5), seconds);
}
