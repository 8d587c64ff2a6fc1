/* The twenty operations that move data. Each is a fold of some places into some others. */
#include "reading.h"

#include <ctype.h>
#include <inttypes.h>

enum { MOST_OPERANDS = PLAN_RANKS + 2 };

/*
 * An operand is l (local), r (remote) or w (on a switch), in capitals if it holds packets. One
 * before * may repeat, or be absent.
 */
typedef struct {
    const char *name, *sources, *targets;
    bool in_pairs; /* source k goes to target k */
    bool may_use_port, signals, flushes;
} move_kind;

static const move_kind kinds[] = {
    {"copy", "l", "l"},
    {"put", "l*", "r*", true, true},
    {"pws", "l*", "r*", true, true, true},
    {"pwsf", "l*", "r*", true, true, true, true},
    {"get", "r*", "l*", true},
    {"re", "ll*", "l"},
    {"res", "ll*", "lr*"},
    {"rre", "lr*", "l"},
    {"rres", "lr*", "lr*"},
    {"cpkt", "l", "L"},
    {"upkt", "L", "l"},
    {"ppkt", "l*", "R*", true, true},
    {"rppkt", "L", "R*", false, true},
    {"repkt", "lL*", "l"},
    {"respkt", "lL*", "lR*"},
    {"recpkt", "lL*", "lL"},
    {"recspkt", "lL*", "lLR*"},
    {"glres", "w", "w"},
    {"gstore", "l", "w"},
    {"gstorepkt", "L", "W"},
};

typedef struct {
    plan_reading *in;
    const json *op, *sources, *targets;
    move_kind kind;
    int channel_kind;
    uint64_t chunks; /* of each operand, once one has been read */
} move;

static primuscomm_status add_place(const move *self, const json *operand, plan_place place,
                                   char form)
{
    primuscomm_plan *plan = self->in->plan;
    int64_t sizes[] = {plan->facts.input_chunks, plan->facts.output_chunks,
                       plan->ranks[place.rank].scratch_chunks};
    int64_t last = place.offset + (int64_t)self->chunks - 1;
    if (last >= sizes[place.area])
        return JSON_FAIL(operand,
                         "out of bounds: rank %d's %s reaches chunk %" PRId64
                         " of buffer %s on rank %d, which has %" PRId64,
                         self->in->rank, self->kind.name, last, plan_buffer_kinds[place.area],
                         place.rank, sizes[place.area]);
    if (isupper(form) && place.area != AREA_SCRATCH)
        return JSON_FAIL(operand, "%s has packets here, which only scratch can hold",
                         self->kind.name);
    place.area = isupper(form) ? AREA_PACKETS : place.area;
    plan->uses[place.area] = true;
    plan->is_reached[place.area] |= place.rank != self->in->rank;
    PUSH(plan->places, place);
    return PRIMUSCOMM_OK;
}

static primuscomm_status read_operand(move *self, const json *operand, char form)
{
    plan_reading *in = self->in;
    uint64_t first;
    TRY(json_get_whole(operand, "index", true, 0, PLAN_CHUNKS, &first));
    TRY(json_get_whole(operand, "size", true, self->chunks ?: 1, self->chunks ?: PLAN_CHUNKS,
                       &self->chunks));
    plan_place place = {in->rank, 0, (int64_t)first};
    if (tolower(form) == 'l') {
        TRY(json_get_choice(operand, "type", plan_buffer_kinds, &place.area));
        return add_place(self, operand, place, form);
    }
    const json *id;
    size_t index;
    TRY(json_get(operand, tolower(form) == 'r' ? "buffer_id" : "switch_channel_id", JSON_WHOLE,
                 true, &id));
    if (tolower(form) == 'r') {
        TRY(plan_resolve_id(id, in->remote_ids[self->channel_kind], in->remotes.count,
                            "remote buffers", &index));
        return add_place(self, operand,
                         (plan_place){in->remotes.items[index].rank, in->remotes.items[index].area,
                                      place.offset},
                         form);
    }
    TRY(plan_resolve_id(id, in->channel_ids[CHANNEL_SWITCH], in->channels[CHANNEL_SWITCH].count,
                        "channels", &index));
    const plan_channel *group = &in->channels[CHANNEL_SWITCH].items[index];
    EACH (member, group->members->members)
        TRY(add_place(self, operand,
                      (plan_place){(int32_t)(*member)->number, group->area, place.offset}, form));
    return PRIMUSCOMM_OK;
}

static primuscomm_status get_operands(const move *self, const char *key, const char *forms,
                                      const json **list)
{
    TRY(json_get(self->op, key, JSON_LIST, true, list));
    bool repeats = strchr(forms, '*');
    size_t least = strlen(forms) - (repeats ? 2 : 0), count = (*list)->members.count;
    if (count < least || count > (repeats ? MOST_OPERANDS : least))
        return JSON_FAIL(*list, "%s takes %s%zu here, not %zu", self->kind.name,
                         repeats ? "at least " : "", least, count);
    return PRIMUSCOMM_OK;
}

/* Adds the places of the operands from `first` up to `end`, and counts them. */
static primuscomm_status read_operands(move *self, const json *list, const char *forms,
                                       size_t first, size_t end, int32_t *count)
{
    size_t before = self->in->plan->places.count, last_form = strcspn(forms, "*") - 1;
    for (size_t i = first; i < end; i++)
        TRY(read_operand(self, list->members.items[i], forms[MIN(i, last_form)]));
    *count += (int32_t)(self->in->plan->places.count - before);
    return PRIMUSCOMM_OK;
}

/* Finds the channel in channel_ids, or else the block's first channel to the rank of the latest
 * target. */
static primuscomm_status find_channel(const move *self, size_t target, size_t *channel)
{
    const plan_reading *in = self->in;
    const json *ids, *listed = in->channel_ids[self->channel_kind];
    size_t count = in->channels[self->channel_kind].count;
    TRY(json_get(self->op, "channel_ids", JSON_LIST, self->kind.signals, &ids));
    if (target < ids->members.count)
        return plan_resolve_id(ids->members.items[target], listed, count, "channels", channel);
    int32_t peer = in->plan->places.items[in->plan->places.count - 1].rank;
    for (size_t i = 0; listed && !self->kind.signals && i < listed->members.count; i++)
        if ((*channel = listed->members.items[i]->number) < count &&
            in->channels[self->channel_kind].items[*channel].peer == peer)
            return PRIMUSCOMM_OK;
    return JSON_FAIL(self->op, "no channel in channel_ids carries the data to rank %d", peer);
}

static primuscomm_status read_pair(move *self, size_t source, size_t target)
{
    bool by_port = self->channel_kind == CHANNEL_PORT;
    plan_step step = {STEP_MOVE, .port = -1};
    size_t channel = 0;
    self->chunks = 0;
    /* A port channel cannot make packets, so its source must hold packets already. */
    const char *forms = by_port && *self->kind.targets == 'R' ? "L" : self->kind.sources;
    TRY(read_operands(self, self->sources, forms, source, source + 1, &step.sources));
    TRY(read_operands(self, self->targets, self->kind.targets, target, target + 1, &step.targets));
    if (by_port || self->kind.signals)
        TRY(find_channel(self, target, &channel));
    step.port = by_port ? (int32_t)channel : -1;
    step.amount = (int64_t)self->chunks;
    TRY(plan_emit(self->in, step));
    if (self->kind.signals)
        TRY(plan_emit_signal(self->in, self->channel_kind, channel));
    return self->kind.flushes && by_port
               ? plan_emit(self->in, (plan_step){STEP_FLUSH, .port = step.port})
               : PRIMUSCOMM_OK;
}

static primuscomm_status read_fold(move *self, size_t targets)
{
    plan_step step = {STEP_MOVE, .port = -1};
    size_t count = self->sources->members.count;
    /* Packets are added first, and the plain operand last. */
    size_t turn = strcmp(self->kind.sources, "lL*") == 0;
    TRY(read_operands(self, self->sources, self->kind.sources, turn, count, &step.sources));
    TRY(read_operands(self, self->sources, self->kind.sources, 0, turn, &step.sources));
    TRY(read_operands(self, self->targets, self->kind.targets, 0, targets, &step.targets));
    step.amount = (int64_t)self->chunks;
    return plan_emit(self->in, step);
}

static primuscomm_status read_settings(move *self)
{
    const json *group, *channel;
    uint64_t part = 0, parts = 1;
    TRY(json_get(self->op, "tbg_info", JSON_OBJECT, false, &group));
    if (group->parent) {
        TRY(json_get_whole(group, "tbg_size", true, 1, PLAN_BLOCKS, &parts));
        TRY(json_get_whole(group, "tb_id", true, 0, parts - 1, &part));
    }
    self->in->common.part = (int32_t)part;
    self->in->common.parts = (int32_t)parts;
    self->in->common.name = self->kind.name;
    TRY(json_get(self->op, "channel_type", JSON_TEXT, false, &channel));
    if (channel->parent)
        TRY(json_get_choice(self->op, "channel_type", plan_channel_kinds, &self->channel_kind));
    if (self->channel_kind == CHANNEL_PORT && !self->kind.may_use_port)
        return JSON_FAIL(channel, "%s cannot go through a port", self->kind.name);
    self->channel_kind = self->channel_kind == CHANNEL_PORT ? CHANNEL_PORT : CHANNEL_MEMORY;
    return PRIMUSCOMM_OK;
}

primuscomm_status plan_read_move(plan_reading *in, const json *op, const json *name)
{
    const move_kind *kind = kinds;
    while (kind < kinds + COUNT(kinds) && strcasecmp(kind->name, name->text) != 0)
        kind++;
    if (kind == kinds + COUNT(kinds))
        return JSON_FAIL(name, "\"%.40s\" is none of the 30 operations", name->text);
    move self = {in, op, op, op, .kind = *kind};
    TRY(read_settings(&self));
    TRY(get_operands(&self, "src_buff", kind->sources, &self.sources));
    TRY(get_operands(&self, "dst_buff", kind->targets, &self.targets));
    size_t targets = self.targets->members.count;
    if (kind->in_pairs && self.sources->members.count != targets)
        return JSON_FAIL(op, "%s takes as many in src_buff as in dst_buff", kind->name);
    bool one_by_one = kind->in_pairs || self.channel_kind == CHANNEL_PORT;
    /* Before a port forwards packets, the block waits for them. */
    if (!kind->in_pairs)
        TRY(read_fold(&self, one_by_one ? 0 : targets));
    for (size_t i = 0; one_by_one && i < targets; i++)
        TRY(read_pair(&self, kind->in_pairs ? i : 0, i));
    return PRIMUSCOMM_OK;
}
