/*
 * The state of the plan reader while it reads one rank: the tables that resolve an operation's ids.
 *
 * read.c owns the tables. They borrow from the JSON tree, and what is emitted belongs to the plan.
 */
#pragma once

#include "json.h"
#include "plan.h"

typedef enum { CHANNEL_MEMORY, CHANNEL_PORT, CHANNEL_SWITCH, CHANNEL_NONE } channel_kind;

typedef struct {
    int32_t peer;
    int64_t own_counter, peer_counter;
    plan_area area;      /* of a switch */
    const json *members; /* of a switch */
} plan_channel;

typedef struct {
    primuscomm_plan *plan;
    int32_t rank;
    LIST(plan_channel) channels[CHANNEL_NONE];
    LIST(plan_place) remotes;
    const json *semaphores;
    /* The block's lists of ids, by kind of channel; NULL where it has none. */
    const json *channel_ids[CHANNEL_NONE], *remote_ids[CHANNEL_NONE];
    plan_block *block;
    plan_instruction common; /* to the instructions of the operation at hand */
} plan_reading;

extern const char *const plan_channel_kinds[], *const plan_buffer_kinds[];

primuscomm_status plan_find_counter(primuscomm_plan *plan, int32_t rank, plan_counter_name name,
                                    const json *where, int64_t *counter);
/* `id` indexes the block's list `ids`, whose entry indexes the rank's table of `count`. */
primuscomm_status plan_resolve_id(const json *id, const json *ids, size_t count, const char *what,
                                  size_t *index);
primuscomm_status plan_read_ops(plan_reading *in, const json *ops, bool inside_pipeline);
primuscomm_status plan_read_move(plan_reading *in, const json *op, const json *name);
primuscomm_status plan_emit(plan_reading *in, plan_step step);
/* Posts on a channel of the rank's table. */
primuscomm_status plan_emit_signal(plan_reading *in, channel_kind kind, size_t channel);
