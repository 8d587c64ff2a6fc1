/*
 * An execution plan in memory, with all its ids resolved.
 *
 * A plan is reference-counted in `holders`: the caller and the registry each hold one, and
 * primuscomm_plan_free drops one. The caller of plan_unroll owns the program, and releases it.
 */
#pragma once

#include "../kernels/arguments.h"
#include "../src/error.h"

#include <stdatomic.h>

enum { PLAN_RANKS = 1024, PLAN_CHUNKS = 1 << 20, PLAN_COUNTERS = 4096 };

/* A step whose offsets and amount count chunks. One operation of the file becomes any number of
 * these. */
typedef struct {
    plan_step step;
    const char *name;
    int32_t op, inner_op; /* the second is -1 outside a pipeline */
    int32_t part, parts;  /* of each operand, for a group of blocks */
    int64_t pipeline_bytes, pipeline_chunks;
    bool relaxed;
} plan_instruction;

typedef LIST(plan_instruction) plan_block;

typedef enum { COUNTER_MEMORY, COUNTER_PORT, COUNTER_SEMAPHORE, COUNTER_BARRIER } plan_counter_kind;

/* Identifies a counter. For a channel, it is the `number`-th channel from `peer`. */
typedef struct {
    plan_counter_kind kind;
    int32_t peer;
    uint64_t number;
} plan_counter_name;

typedef struct {
    LIST(plan_block) blocks;
    LIST(plan_counter_name) counters;
    int32_t ports;
    int64_t scratch_chunks;
} plan_rank;

typedef struct {
    char *name;
    uint64_t value;
} plan_tag;

struct primuscomm_plan {
    primuscomm_plan_facts facts;
    char id[33];
    uint64_t hash;
    int32_t threads; /* of a block on a GPU */
    plan_rank *ranks;
    LIST(plan_place) places;
    LIST(plan_tag) tags;
    bool is_reached[AREA_KINDS]; /* by another rank than its owner */
    bool uses[AREA_KINDS];
    atomic_uint_fast64_t runs;
    atomic_int holders;
    char *findings; /* once verified */
    bool is_faulty;
};

extern const char *const plan_collective_names[];

/* The size of things, in bytes or in the verifier's cells. A pipeline's unit is scaled. */
typedef struct {
    int64_t chunk, alignment;
    int64_t unit_divisor, unit_factor;
} plan_geometry;

/* A rank's steps, block after block, with pipelines written out. */
typedef struct {
    LIST(plan_step) steps;
    LIST(plan_place) places;
    LIST(int32_t) ends;
} plan_program;

primuscomm_status plan_unroll(const primuscomm_plan *plan, int32_t rank, plan_geometry geometry,
                              plan_program *program);
void plan_program_release(plan_program *program);
/* In place, the smaller of input and output lies this many chunks into the other. */
int64_t plan_inner_offset(const primuscomm_plan *plan, int32_t rank, plan_area area);
/* Such as "rank 0 block 1 op 6.2 (rres)". */
void plan_name_op(const primuscomm_plan *plan, int32_t rank, int32_t block, int32_t origin,
                  char *text, size_t capacity);
