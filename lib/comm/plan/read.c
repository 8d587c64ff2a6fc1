/* Reads a plan's top-level keys, and each rank's tables. */
#include "../group/keyed_hash.h"
#include "reading.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

enum { TEXT_LIMIT = 64 << 20, ALIGNMENT_LIMIT = 1 << 20, TAG_LIMIT = 256 };

const char *const plan_collective_names[] = {"allreduce", "allgather", "reducescatter", "alltoall",
                                             "other"};
const char *const plan_channel_kinds[] = {"memory", "port", "switch", "none", NULL};
const char *const plan_buffer_kinds[] = {"i", "o", "s", NULL};

static primuscomm_status read_rank_number(const plan_reading *in, const json *value, int32_t *rank)
{
    uint64_t number;
    TRY(json_whole(value, 0, in->plan->facts.ranks - 1, &number));
    *rank = (int32_t)number;
    return PRIMUSCOMM_OK;
}

static primuscomm_status read_links(plan_reading *in, const json *entry, channel_kind kind)
{
    const json *peers;
    TRY(json_get(entry, "connected_to", JSON_LIST, true, &peers));
    EACH (peer, peers->members) {
        plan_channel channel = {0};
        uint64_t earlier = 0;
        TRY(read_rank_number(in, *peer, &channel.peer));
        EACH (other, in->channels[kind])
            earlier += other->peer == channel.peer;
        plan_counter_kind counter = kind == CHANNEL_PORT ? COUNTER_PORT : COUNTER_MEMORY;
        TRY(plan_find_counter(in->plan, in->rank,
                              (plan_counter_name){counter, channel.peer, earlier}, *peer,
                              &channel.own_counter));
        TRY(plan_find_counter(in->plan, channel.peer,
                              (plan_counter_name){counter, in->rank, earlier}, *peer,
                              &channel.peer_counter));
        PUSH(in->channels[kind], channel);
    }
    return PRIMUSCOMM_OK;
}

static primuscomm_status read_switch(plan_reading *in, const json *entry)
{
    int area;
    const json *groups;
    TRY(json_get_choice(entry, "buffer_type", plan_buffer_kinds, &area));
    TRY(json_get(entry, "rank_groups", JSON_LIST, true, &groups));
    EACH (group, groups->members) {
        plan_channel channel = {.area = area};
        TRY(json_get(*group, "ranks", JSON_LIST, true, &channel.members));
        if (!channel.members->members.count ||
            channel.members->members.count > (size_t)in->plan->facts.ranks)
            return JSON_FAIL(channel.members, "a group has from 1 to %d ranks",
                             in->plan->facts.ranks);
        EACH (member, channel.members->members)
            TRY(read_rank_number(in, *member, &channel.peer));
        PUSH(in->channels[CHANNEL_SWITCH], channel);
    }
    return PRIMUSCOMM_OK;
}

static primuscomm_status read_tables(plan_reading *in, const json *gpu)
{
    const json *channels, *remotes, *rank;
    TRY(json_get(gpu, "channels", JSON_LIST, false, &channels));
    TRY(json_get(gpu, "remote_buffers", JSON_LIST, false, &remotes));
    TRY(json_get(gpu, "semaphores", JSON_LIST, false, &in->semaphores));
    EACH (entry, channels->members) {
        int kind;
        TRY(json_get_choice(*entry, "channel_type", plan_channel_kinds, &kind));
        if (kind != CHANNEL_NONE)
            TRY(kind == CHANNEL_SWITCH ? read_switch(in, *entry) : read_links(in, *entry, kind));
    }
    EACH (entry, remotes->members) {
        plan_place place = {0};
        TRY(json_get(*entry, "rank", JSON_WHOLE, true, &rank));
        TRY(read_rank_number(in, rank, &place.rank));
        TRY(json_get_choice(*entry, "type", plan_buffer_kinds, &place.area));
        PUSH(in->remotes, place);
    }
    in->plan->ranks[in->rank].ports = (int32_t)in->channels[CHANNEL_PORT].count;
    return PRIMUSCOMM_OK;
}

static primuscomm_status read_id_lists(const json *block, const char *const keys[3],
                                       const json **lists)
{
    const json *entries;
    TRY(json_get(block, keys[0], JSON_LIST, false, &entries));
    memset(lists, 0, CHANNEL_NONE * sizeof *lists);
    EACH (entry, entries->members) {
        int kind;
        TRY(json_get_choice(*entry, keys[1], plan_channel_kinds, &kind));
        if (kind == CHANNEL_NONE || lists[kind])
            return JSON_FAIL(*entry, "a block has one list each for memory, port and switch");
        TRY(json_get(*entry, keys[2], JSON_LIST, true, &lists[kind]));
    }
    return PRIMUSCOMM_OK;
}

static primuscomm_status read_blocks(plan_reading *in, const json *gpu)
{
    plan_rank *rank = &in->plan->ranks[in->rank];
    const json *blocks, *ops;
    TRY(json_get(gpu, "threadblocks", JSON_LIST, true, &blocks));
    if (blocks->members.count > PLAN_BLOCKS)
        return JSON_FAIL(blocks, "more than the limit of %d blocks", PLAN_BLOCKS);
    EACH (block, blocks->members) {
        PUSH(rank->blocks, (plan_block){0});
        in->block = &rank->blocks.items[rank->blocks.count - 1];
        TRY(read_id_lists(*block, (const char *[]){"channels", "channel_type", "channel_ids"},
                          in->channel_ids));
        TRY(read_id_lists(
            *block,
            (const char *[]){"remote_buffer_refs", "access_channel_type", "remote_buffer_ids"},
            in->remote_ids));
        TRY(json_get(*block, "ops", JSON_LIST, true, &ops));
        in->common = (plan_instruction){.inner_op = -1};
        TRY(plan_read_ops(in, ops, false));
    }
    return PRIMUSCOMM_OK;
}

static void release_tables(plan_reading *in)
{
    for (size_t kind = 0; kind < COUNT(in->channels); kind++)
        free(in->channels[kind].items);
    free(in->remotes.items);
}

static primuscomm_status read_sizes(primuscomm_plan *plan, const json *gpu)
{
    primuscomm_plan_facts *facts = &plan->facts;
    uint64_t input, output, scratch = 0;
    TRY(json_get_whole(gpu, "id", true, gpu->index, gpu->index, &input));
    TRY(json_get_whole(gpu, "input_chunks", true, 0, PLAN_CHUNKS, &input));
    TRY(json_get_whole(gpu, "output_chunks", true, 0, PLAN_CHUNKS, &output));
    TRY(json_get_whole(gpu, "scratch_chunks", false, 0, PLAN_CHUNKS, &scratch));
    /* Older plans give no size for an array that is part of the other. */
    output = output
                 ?: facts->collective == PRIMUSCOMM_REDUCE_SCATTER ? input / facts->ranks
                                                                   : input;
    input = input ?: facts->collective == PRIMUSCOMM_ALLGATHER ? output / facts->ranks : output;
    if (gpu->index &&
        (input != (uint64_t)facts->input_chunks || output != (uint64_t)facts->output_chunks))
        return JSON_FAIL(gpu, "input_chunks and output_chunks must be the same on all ranks");
    uint64_t ranks = facts->ranks;
    bool fits[] = {input == output, input * ranks == output, input == output * ranks,
                   input == output && input % ranks == 0, true};
    if (!input || !fits[facts->collective])
        return JSON_FAIL(
            gpu, "%" PRIu64 " input_chunks and %" PRIu64 " output_chunks fit no %s on %d ranks",
            input, output, plan_collective_names[facts->collective], facts->ranks);
    facts->input_chunks = (int32_t)input;
    facts->output_chunks = (int32_t)output;
    plan->ranks[gpu->index].scratch_chunks = (int64_t)scratch;
    return PRIMUSCOMM_OK;
}

static primuscomm_collective collective_named(const char *name)
{
    char plain[16] = "";
    for (size_t length = 0; *name && length < sizeof plain - 1; name++)
        if (!strchr("_- ", *name))
            plain[length++] = *name;
    primuscomm_collective found = 0;
    while (found < PRIMUSCOMM_OTHER_COLLECTIVE &&
           strcasecmp(plain, plan_collective_names[found]) != 0)
        found++;
    return found;
}

static primuscomm_status read_facts(primuscomm_plan *plan, const json *root)
{
    primuscomm_plan_facts *facts = &plan->facts;
    const json *name, *collective, *in_place, *tags;
    uint64_t per_node = 0, value;
    TRY(json_get(root, "name", JSON_TEXT, true, &name));
    TRY(json_get(root, "collective", JSON_TEXT, true, &collective));
    TRY(json_get_choice(root, "protocol", (const char *[]){"Simple", "LL", NULL}, &(int){0}));
    TRY(json_get(root, "inplace", JSON_FLAG, true, &in_place));
    *facts = (primuscomm_plan_facts){strndup(name->text, 200),
                                     plan->id,
                                     collective_named(collective->text),
                                     .in_place = (int32_t)in_place->number,
                                     .alignment = 16,
                                     .max_bytes = UINT64_MAX};
    TRY(json_get_whole(root, "buffer_alignment", false, PACKET_DATA, ALIGNMENT_LIMIT,
                       &facts->alignment));
    if (facts->alignment % PACKET_DATA)
        return JSON_FAIL(root, "buffer_alignment must be a multiple of %d", PACKET_DATA);
    TRY(json_get_whole(root, "min_message_size", false, 0, UINT64_MAX, &facts->min_bytes));
    TRY(json_get_whole(root, "max_message_size", false, facts->min_bytes, UINT64_MAX,
                       &facts->max_bytes));
    TRY(json_get_whole(root, "nranks_per_node", false, 0, PLAN_RANKS, &per_node));
    facts->ranks_per_node = (int32_t)per_node;
    /* This key only tunes a GPU's launch, so an invalid value does not make the plan unusable. */
    if (json_get_whole(root, "num_threads_per_block", true, 1, UINT32_MAX, &value) != PRIMUSCOMM_OK)
        value = PLAN_THREADS;
    plan->threads = (int32_t)MIN(ROUND_UP(value, 32), PLAN_THREADS);
    TRY(json_get(root, "tags", JSON_OBJECT, false, &tags));
    if (tags->members.count > TAG_LIMIT)
        return JSON_FAIL(tags, "more than the limit of %d tags", TAG_LIMIT);
    EACH (tag, tags->members) {
        TRY(json_whole(*tag, 0, UINT64_MAX, &value));
        TRY(primuscomm_plan_set_tag(plan, (*tag)->key, value));
    }
    return facts->name ? PRIMUSCOMM_OK : FAIL(PRIMUSCOMM_NO_MEMORY, "no memory for a name");
}

/* Line ends and indentation do not count. */
static primuscomm_status name_by_content(primuscomm_plan *plan, const char *text, size_t bytes)
{
    AUTO_FREE char *dense = NULL;
    ALLOCATE(dense, bytes + 1);
    size_t length = 0;
    for (const char *c = memchr(text, '{', bytes); c < text + bytes; c++)
        if (!isspace((unsigned char)*c))
            dense[length++] = *c;
    comm_key key = comm_key_mix((comm_key){{0}}, dense);
    snprintf(plan->id, sizeof plan->id, "%016" PRIx64 "%016" PRIx64, key.words[0], key.words[1]);
    plan->hash = key.words[0];
    return PRIMUSCOMM_OK;
}

static primuscomm_status read_plan(primuscomm_plan *plan, const char *text, size_t bytes)
{
    if (bytes > TEXT_LIMIT)
        return FAIL(PRIMUSCOMM_BAD_PLAN, "the plan is larger than the limit of 64 MiB");
    __attribute__((cleanup(json_release))) json *root = NULL;
    const json *gpus;
    TRY(json_parse(text, bytes, &root));
    TRY(read_facts(plan, root));
    TRY(json_get(root, "gpus", JSON_LIST, true, &gpus));
    if (!gpus->members.count || gpus->members.count > PLAN_RANKS)
        return JSON_FAIL(gpus, "a plan has from 1 to %d ranks", PLAN_RANKS);
    ALLOCATE(plan->ranks, gpus->members.count);
    plan->facts.ranks = (int32_t)gpus->members.count;
    EACH (gpu, gpus->members)
        TRY(read_sizes(plan, *gpu));
    EACH (gpu, gpus->members) {
        __attribute__((cleanup(release_tables))) plan_reading in = {plan, (int32_t)(*gpu)->index};
        TRY(read_tables(&in, *gpu));
        TRY(read_blocks(&in, *gpu));
    }
    return name_by_content(plan, text, bytes);
}

primuscomm_status primuscomm_plan_parse(const char *text, size_t bytes, primuscomm_plan **plan)
{
    REQUIRE(text && plan, "the text or the place for the plan is NULL");
    ALLOCATE(*plan, 1);
    (*plan)->holders = 1;
    primuscomm_status status = read_plan(*plan, text, bytes);
    if (status != PRIMUSCOMM_OK) {
        primuscomm_plan_free(*plan);
        *plan = NULL;
    }
    return status;
}
