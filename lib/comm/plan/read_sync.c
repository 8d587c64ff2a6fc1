/* A block's operations, and those among them that move no data. */
#include "reading.h"

enum { PLACE_LIMIT = 8 << 20 };

primuscomm_status plan_find_counter(primuscomm_plan *plan, int32_t rank, plan_counter_name name,
                                    const json *where, int64_t *counter)
{
    plan_rank *owner = &plan->ranks[rank];
    EACH (one, owner->counters)
        if (one->number == name.number && one->peer == name.peer && one->kind == name.kind)
            return *counter = one - owner->counters.items, PRIMUSCOMM_OK;
    if (owner->counters.count == PLAN_COUNTERS)
        return JSON_FAIL(where,
                         "rank %d has more than the limit of %d channels, semaphores and barriers",
                         rank, PLAN_COUNTERS);
    *counter = (int64_t)owner->counters.count;
    PUSH(owner->counters, name);
    return PRIMUSCOMM_OK;
}

primuscomm_status plan_resolve_id(const json *id, const json *ids, size_t count, const char *what,
                                  size_t *index)
{
    TRY(json_expect(id, JSON_WHOLE));
    size_t listed = ids ? ids->members.count : 0;
    if (id->number >= listed)
        return JSON_FAIL(id, "out of bounds: the block lists %zu %s of this channel_type", listed,
                         what);
    const json *entry = ids->members.items[id->number];
    TRY(json_expect(entry, JSON_WHOLE));
    if (entry->number >= count)
        return JSON_FAIL(entry, "out of bounds: the rank has %zu such %s", count, what);
    *index = entry->number;
    return PRIMUSCOMM_OK;
}

primuscomm_status plan_emit(plan_reading *in, plan_step step)
{
    plan_instruction instruction = in->common;
    instruction.step = step;
    instruction.step.origin = (int32_t)in->block->count;
    instruction.step.first_place = (int32_t)in->plan->places.count - step.sources - step.targets;
    PUSH(*in->block, instruction);
    return in->plan->places.count > PLACE_LIMIT
               ? FAIL(PRIMUSCOMM_BAD_PLAN, "the plan has more than the limit of %d operands",
                      PLACE_LIMIT)
               : PRIMUSCOMM_OK;
}

static primuscomm_status emit_on_counter(plan_reading *in, plan_step step, int32_t rank,
                                         int64_t counter)
{
    PUSH(in->plan->places, (plan_place){rank, AREA_COUNTERS, counter});
    step.targets = 1;
    return plan_emit(in, step);
}

primuscomm_status plan_emit_signal(plan_reading *in, channel_kind kind, size_t channel)
{
    const plan_channel *link = &in->channels[kind].items[channel];
    return emit_on_counter(
        in, (plan_step){STEP_POST, .port = kind == CHANNEL_PORT ? (int32_t)channel : -1},
        link->peer, link->peer_counter);
}

static primuscomm_status read_on_channels(plan_reading *in, const json *op, plan_step_kind step)
{
    int kind;
    const json *ids;
    TRY(json_get_choice(op, "channel_type", (const char *[]){"memory", "port", NULL}, &kind));
    TRY(json_get(op, "channel_ids", JSON_LIST, true, &ids));
    EACH (id, ids->members) {
        size_t channel;
        TRY(plan_resolve_id(*id, in->channel_ids[kind], in->channels[kind].count, "channels",
                            &channel));
        if (step == STEP_POST)
            TRY(plan_emit_signal(in, kind, channel));
        else if (step == STEP_TAKE)
            TRY(emit_on_counter(in, (plan_step){STEP_TAKE, .port = -1}, in->rank,
                                in->channels[kind].items[channel].own_counter));
        else if (kind == CHANNEL_PORT)
            TRY(plan_emit(in, (plan_step){STEP_FLUSH, .port = (int32_t)channel}));
    }
    return PRIMUSCOMM_OK;
}

static primuscomm_status read_on_semaphores(plan_reading *in, const json *op, plan_step_kind step)
{
    const json *ids;
    TRY(json_get(op, "semaphore_ids", JSON_LIST, true, &ids));
    EACH (id, ids->members) {
        uint64_t start;
        int64_t counter;
        TRY(json_expect(*id, JSON_WHOLE));
        if ((*id)->number >= in->semaphores->members.count)
            return JSON_FAIL(*id, "out of bounds: the rank has %zu semaphores",
                             in->semaphores->members.count);
        TRY(json_get_whole(in->semaphores->members.items[(*id)->number], "init_value", true, 0,
                           INT32_MAX, &start));
        TRY(plan_find_counter(in->plan, in->rank,
                              (plan_counter_name){COUNTER_SEMAPHORE, in->rank, (*id)->number}, *id,
                              &counter));
        TRY(emit_on_counter(in, (plan_step){step, .port = -1, .amount = (int64_t)start}, in->rank,
                            counter));
    }
    return PRIMUSCOMM_OK;
}

static primuscomm_status read_barrier(plan_reading *in, const json *op, plan_step_kind step)
{
    uint64_t id, blocks;
    int64_t counter;
    TRY(json_get_whole(op, "barrier_id", true, 0, UINT64_MAX, &id));
    TRY(json_get_whole(op, "num_threadblocks", true, 1, PLAN_BLOCKS, &blocks));
    TRY(plan_find_counter(in->plan, in->rank, (plan_counter_name){COUNTER_BARRIER, in->rank, id},
                          op, &counter));
    TRY(emit_on_counter(in, (plan_step){STEP_POST, .port = -1}, in->rank, counter));
    return emit_on_counter(in, (plan_step){step, .port = -1, .amount = (int64_t)blocks}, in->rank,
                           counter);
}

static primuscomm_status read_pipeline(plan_reading *in, const json *op, plan_step_kind unused)
{
    const json *context, *ops;
    uint64_t unit, chunks;
    if (in->common.pipeline_bytes)
        return JSON_FAIL(op, "a pipeline cannot hold another");
    TRY(json_get(op, "iter_context", JSON_OBJECT, true, &context));
    TRY(json_get_whole(context, "unit_size", true, 1, (uint64_t)1 << 40, &unit));
    TRY(json_get_whole(context, "num_chunks", true, 1, PLAN_CHUNKS, &chunks));
    if (unit % in->plan->facts.alignment)
        return JSON_FAIL(context, "unit_size must be a multiple of buffer_alignment");
    TRY(json_get(op, "ops", JSON_LIST, true, &ops));
    in->common.pipeline_bytes = (int64_t)unit;
    in->common.pipeline_chunks = (int64_t)chunks;
    TRY(plan_read_ops(in, ops, true));
    in->common = (plan_instruction){.inner_op = -1};
    return PRIMUSCOMM_OK;
}

static primuscomm_status read_op(plan_reading *in, const json *op)
{
    static const struct {
        const char *name;
        primuscomm_status (*read)(plan_reading *in, const json *op, plan_step_kind step);
        plan_step_kind step;
        bool relaxed;
    } kinds[] = {
        {"nop"},
        {"barrier", read_barrier, STEP_AWAIT},
        {"signal", read_on_channels, STEP_POST},
        {"wait", read_on_channels, STEP_TAKE},
        {"rlxsignal", read_on_channels, STEP_POST, true},
        {"rlxwait", read_on_channels, STEP_TAKE, true},
        {"flush", read_on_channels, STEP_FLUSH},
        {"sem_acquire", read_on_semaphores, STEP_TAKE},
        {"sem_release", read_on_semaphores, STEP_POST},
        {"pipeline", read_pipeline},
    };
    const json *name;
    TRY(json_get(op, "name", JSON_TEXT, true, &name));
    in->common.relaxed = false;
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (strcasecmp(name->text, kinds[i].name) == 0) {
            in->common.name = kinds[i].name;
            in->common.relaxed = kinds[i].relaxed;
            return kinds[i].read ? kinds[i].read(in, op, kinds[i].step) : PRIMUSCOMM_OK;
        }
    return plan_read_move(in, op, name);
}

primuscomm_status plan_read_ops(plan_reading *in, const json *ops, bool inside_pipeline)
{
    EACH (op, ops->members) {
        *(inside_pipeline ? &in->common.inner_op : &in->common.op) = (int32_t)(*op)->index;
        TRY(read_op(in, *op));
    }
    return PRIMUSCOMM_OK;
}
