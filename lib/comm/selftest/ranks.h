/* primuscomm-ranktest: compares calls between ranks on a GPU with the same calls on the CPU. */
#pragma once

#include "../src/error.h"
#include "streams.h"

/* An array on the host for the reference, and its copy on the GPU. */
typedef struct {
    void *host, *gpu;
    size_t bytes;
} mirrored;

typedef struct {
    primuscomm_group *group;
    int32_t rank, size;
    primuscomm_device *cpu;
    primuscomm_queue queue;
    int32_t replays;
    const char *plan; /* a file, or NULL */
    uint64_t random;
    mirrored arrays[256];
    size_t array_count;
} tester;

__attribute__((noreturn)) void fail(const tester *self, const char *what);
#define CHECK(self, call) ((call) == PRIMUSCOMM_OK ? (void)0 : fail(self, #call))

/* It is zeroed, and lasts until the rank ends. Freeing could wait for another rank's kernel. */
mirrored mirrored_create(tester *self, size_t bytes);
/* New bf16 numbers of all sizes, the same on both sides. */
void mirrored_shuffle(tester *self, mirrored array);
void mirrored_upload(const tester *self, mirrored array);
void mirrored_compare(const tester *self, mirrored array, const char *name);
uint32_t draw(tester *self, uint32_t choices);

static inline void *side_of(mirrored array, const primuscomm_queue *queue)
{
    return queue ? array.gpu : array.host;
}

/* One MoE layer's traffic. A NULL queue is the CPU. */
typedef struct {
    int32_t tokens, hidden, topk, experts;
    int32_t max_tokens; /* or 0 */
    int32_t rows;       /* that can arrive, in all bins */
    bool casts, defers;
    mirrored topk_idx, x, weights, layout[7], ranges, sources, totals, most_tokens;
    mirrored received, scales, expert_output, combined;
} layer;

void layer_create(tester *self, layer *shape);
void layer_route(tester *self, const layer *one);
void layer_lay_out(const tester *self, const layer *one, const primuscomm_queue *queue);
void layer_dispatch(const tester *self, const layer *one, const primuscomm_queue *queue);
void layer_combine(const tester *self, const layer *one, const primuscomm_queue *queue);

void check_collectives(tester *self);
void check_experts(tester *self);
void check_plan(tester *self);
void measure(tester *self);
