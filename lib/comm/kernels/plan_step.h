/*
 * The primitive steps into which a plan's operations are lowered. The verifier, the CPU and the GPU
 * all read these.
 */
#pragma once

#include <stdint.h>

typedef enum {
    AREA_INPUT,
    AREA_OUTPUT,
    AREA_SCRATCH,
    AREA_PACKETS,
    AREA_COUNTERS,
    AREA_KINDS
} plan_area;

/* A packet is four bytes of data, then the launch's flag. Offsets count the data alone. */
enum { PACKET_DATA = 4, COUNTER_BYTES = 128, PLAN_BLOCKS = 1024 };

/* The flag is the run's epoch. 0 is what fresh memory holds, and odd and even must alternate. */
#define NEXT_EPOCH(epoch) ((epoch) == UINT32_MAX ? 2 : (epoch) + 1)

typedef struct {
    uint64_t posted, taken;
} plan_counter;

typedef struct {
    int32_t rank;
    int32_t area;
    int64_t offset; /* or a counter's number */
} plan_place;

typedef enum {
    STEP_MOVE,  /* folds `amount` bytes of the sources into every target; waits for packets */
    STEP_POST,  /* adds one to a counter */
    STEP_TAKE,  /* takes one from a counter that has started at `amount` */
    STEP_AWAIT, /* waits until a counter has reached `amount` */
    STEP_FLUSH, /* waits for a port, which only the verifier takes to lag behind */
} plan_step_kind;

typedef struct {
    int32_t kind;
    int32_t origin;                        /* the instruction in its block */
    int32_t port;                          /* the rank's port channel that carries it, or -1 */
    int32_t first_place, sources, targets; /* a counter is the one target */
    int64_t amount;
} plan_step;
