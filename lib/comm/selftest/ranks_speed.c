/* Times of the slowest rank, beside a plain copy that all ranks make at once in the same run. */
#include "ranks.h"

#include <stdio.h>

enum { HIDDEN = 7168, TOPK = 8, EXPERTS = 256, TOKENS = 4096, FEW_TOKENS = 128, CALLS = 20 };

typedef struct {
    double each, on_host; /* seconds */
} timing;

typedef void timed_call(const tester *self, const layer *one, const primuscomm_queue *queue);

static timing time_calls(const tester *self, timed_call *call, const layer *one)
{
    double times[2];
    for (int pass = 0; pass < 2; pass++) {
        CHECK(self, primuscomm_barrier(self->group));
        double start = comm_now();
        for (int i = 0; i < CALLS; i++)
            call(self, one, &self->queue);
        times[1] = (comm_now() - start) / CALLS;
        CHECK(self, primuscomm_wait(self->group, &self->queue));
        times[0] = (comm_now() - start) / CALLS;
    }
    CHECK(self, primuscomm_allreduce(self->group, times, times, 2, PRIMUSCOMM_FLOAT64,
                                     PRIMUSCOMM_MAX, NULL));
    return (timing){times[0], times[1]};
}

static void copy_tokens(const tester *self, const layer *one, const primuscomm_queue *queue)
{
    CHECK(self, primuscomm_copy(queue->device, one->combined.gpu, one->x.gpu, one->x.bytes,
                                queue->stream));
}

static void reduce_little(const tester *self, const layer *one, const primuscomm_queue *queue)
{
    CHECK(self, primuscomm_enqueue_allreduce(self->group, one->x.gpu, one->combined.gpu, 1024,
                                             PRIMUSCOMM_FLOAT32, PRIMUSCOMM_SUM, queue));
}

static void report(const tester *self, const char *name, timing time, double bytes,
                   double copy_rate)
{
    if (self->rank == 0)
        printf("%-24s %9.1f us %7.1f GB/s a rank, %3.0f%% of a copy; %5.1f us on the host\n", name,
               time.each * 1e6, bytes / time.each / 1e9, 100 * bytes / time.each / copy_rate,
               time.on_host * 1e6);
}

/* The bytes of the bf16 rows that this rank gets. */
static double prepare(tester *self, layer *one)
{
    layer_create(self, one);
    layer_route(self, one);
    mirrored_shuffle(self, one->x);
    layer_lay_out(self, one, &self->queue);
    layer_dispatch(self, one, &self->queue);
    CHECK(self, primuscomm_copy(self->queue.device, one->totals.host, one->totals.gpu,
                                one->totals.bytes, self->queue.stream));
    CHECK(self, primuscomm_wait(self->group, &self->queue));
    double rows = 0;
    for (int32_t bin = 0; bin < one->experts; bin++)
        rows += ((int32_t *)one->totals.host)[bin];
    return rows * one->hidden * sizeof(primuscomm_bf16);
}

/* A small --replays is taken as the number of tokens, for a quick trial of this code. */
void measure(tester *self)
{
    int32_t experts = ROUND_UP(EXPERTS, self->size),
            tokens = self->replays < FEW_TOKENS ? self->replays : TOKENS,
            few = MIN(tokens, FEW_TOKENS);
    layer large = {tokens, HIDDEN, TOPK, experts, 0, tokens * self->size};
    layer small = {few, HIDDEN, TOPK, experts, few, few * experts, .casts = true};
    double bytes = prepare(self, &large), few_bytes = prepare(self, &small);
    timing copy = time_calls(self, copy_tokens, &large);
    double rate = (double)large.x.bytes / copy.each;
    report(self, "copy", copy, (double)large.x.bytes, rate);
    report(self, "dispatch", time_calls(self, layer_dispatch, &large), bytes, rate);
    report(self, "combine", time_calls(self, layer_combine, &large), bytes, rate);
    report(self, "low-latency FP8 dispatch", time_calls(self, layer_dispatch, &small),
           few_bytes / 2, rate);
    report(self, "low-latency combine", time_calls(self, layer_combine, &small), few_bytes, rate);
    report(self, "allreduce of 4 KiB", time_calls(self, reduce_little, &small), 4096, rate);
}
