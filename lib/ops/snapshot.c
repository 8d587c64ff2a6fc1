#include "ops/snapshot.h"

#include "build/base.h"
#include "build/base_trees.h"
#include "core/process.h"

#include <time.h>

static time_t creation_time(const pb_base *base)
{
    struct tm parts = {0};
    const char *text = pb_json_text(base->image.config, "created") ?: "";
    return strptime(text, "%Y-%m-%dT%H:%M:%S", &parts) ? timegm(&parts) : 0;
}

pb_step *pb_op_add(pb_build *build, const char *name, const pb_step_kind *kind,
                   const pb_steps *below, pb_op *detail)
{
    pb_step *step = pb_step_new_unshipped(build, name, kind, below);
    step->detail = detail;
    step->alias = pb_build_text(build, "%zu", below->count + 1);
    if (build->has_given_epoch)
        pb_step_input(step, "clamped", "true");
    if (below->count && below->items[0]->kind == &pb_base_kind)
        pb_step_input(step, "base_time", "%jd", (intmax_t)creation_time(below->items[0]->detail));
    return step;
}

bool pb_op_is_outdated(const pb_step *step, const json_t *record)
{
    /* Under Slurm, this build's own result arrives through the cache, and must be accepted. */
    return ((const pb_op *)step->detail)->is_uncached && !(step->began > 0);
}

void pb_ops_will_read(const pb_steps *steps)
{
    PB_EACH (step, *steps)
        if ((*step)->kind == &pb_base_kind)
            ((pb_base *)(*step)->detail)->is_unpacked_anyway = true;
        else
            ((pb_op *)(*step)->detail)->is_read = true;
}

time_t pb_snapshot_latest(const pb_build *build, const pb_steps *steps)
{
    time_t latest = build->epoch;
    PB_EACH (step, *steps) {
        time_t own = (*step)->kind == &pb_base_kind
                         ? creation_time((*step)->detail)
                         : json_integer_value(pb_record_get((*step)->record, &pb_field_time));
        latest = PB_MAX(latest, own);
    }
    return build->has_given_epoch ? build->epoch : latest;
}

pb_times pb_snapshot_times(const pb_step *step)
{
    const pb_build *build = step->build;
    return (pb_times){pb_snapshot_latest(build, &step->below), time(NULL),
                      .limit = build->has_given_epoch ? &build->epoch : NULL};
}

typedef struct {
    const pb_times *times;
    pb_entry_adjuster *adjust;
    void *context;
} packing;

static int adjust_entry(pb_entry *entry, void *context)
{
    const packing *self = context;
    time_t time = pb_times_map(self->times, &entry->status);
    PB_TRY(self->adjust(entry, self->context));
    entry->status.st_mtime = time;
    return 0;
}

int pb_snapshot_pack(pb_step *step, const char *tree, const pb_times *times,
                     pb_entry_adjuster *adjust, void *context)
{
    if (pb_directory_is_empty(tree))
        return 0;
    PB_OWNED(pb_layer_writer) *writer = NULL;
    PB_TRY(pb_step_open_layer(step, times->bytes, &writer));
    pb_layer_writer_keep_times(writer);
    PB_TRY(
        pb_layer_writer_add_tree(writer, tree, adjust_entry, &(packing){times, adjust, context}));
    pb_layer layer;
    PB_TRY(pb_layer_writer_finish(writer, &layer));
    pb_record_set(step->record, &pb_field_time, json_integer(times->latest));
    return pb_step_keep_layer(step, &layer, NULL);
}

static const char *diff_id_of(const pb_step *step)
{
    return pb_json_text(pb_record_get(step->record, &pb_field_layer), "diff_id");
}

/* The cache keeps the id of the step's snapshot under this key. It includes the step's key, so a
 * changed file never gets the time of an older snapshot. */
static pb_digest pointer_key(const pb_step *step, bool is_outline)
{
    PB_AUTO_FREE char *text = pb_format("%s %s %s", is_outline ? "outline" : "snapshot",
                                        step->key.text, diff_id_of(step));
    return pb_digest_of_text(text);
}

/* Each run gets its own tree, since equal layers may come from files with different times. */
int pb_snapshot_keep(const pb_step *step, const char *tree, bool is_outline)
{
    if (!diff_id_of(step))
        return 0;
    const pb_store *store = &step->build->store;
    pb_digest key = pointer_key(step, is_outline);
    PB_AUTO_FREE char *unique = pb_format("%s %s %f", key.text, tree, pb_now());
    pb_digest id = is_outline ? key : pb_digest_of_text(unique);
    PB_AUTO_JSON json_t *pointer = json_pack("{s:s}", "tree", id.text);
    return pb_store_put_tree(store, &id, tree) ?: pb_store_put_record(store, &key, pointer);
}

int pb_snapshot_forget(const pb_step *step)
{
    if (!diff_id_of(step))
        return 0;
    pb_digest key = pointer_key(step, false);
    PB_AUTO_JSON json_t *nothing = json_object();
    return pb_store_put_record(&step->build->store, &key, nothing);
}

static bool add_tree(const pb_step *step, bool is_outline, pb_strings *stack)
{
    if (!diff_id_of(step))
        return true;
    const pb_store *store = &step->build->store;
    pb_digest key = pointer_key(step, is_outline), id;
    PB_AUTO_JSON json_t *pointer = pb_store_get_record(store, &key);
    const char *named = pb_json_text(pointer, "tree");
    if (!named || pb_digest_parse(named, &id) < 0 || !pb_store_has_intact_tree(store, &id))
        return pb_error_clear(), false;
    pb_strings_take(stack, pb_store_tree_path(store, &id));
    return true;
}

bool pb_snapshot_find(pb_step *step)
{
    return add_tree(step, false, &step->trees);
}

int pb_snapshot_unpack(pb_step *step)
{
    return pb_snapshot_find(step) ? 0 : pb_step_unpack_layer(step);
}

int pb_snapshot_outline(const pb_steps *steps, pb_strings *stack)
{
    PB_EACH (each, *steps) {
        pb_step *step = *each;
        const pb_base *base = step->kind == &pb_base_kind ? step->detail : NULL;
        if (base && !base->is_unpacked_anyway)
            PB_TRY(pb_base_index(step->build, base, stack));
        else if (base || !add_tree(step, true, stack))
            PB_TRY(pb_steps_unpack(&(pb_steps){each, 1}, stack));
    }
    return 0;
}
