#include "ops/copy.h"

#include "core/process.h"
#include "ops/placement.h"
#include "sandbox/ids.h"

static int describe(pb_step *step)
{
    pb_copy_op *copy = step->detail;
    if (!copy->folder)
        return 0;
    PB_TRY(pb_copy_files_digest(step, &copy->digest, step->ships ? NULL : &copy->times));
    pb_step_input(step, "content", "%s", copy->digest.text);
    return 0;
}

/* Fails if the files changed after they were hashed, since the result would get the wrong key. */
static int check_unchanged(const pb_step *step)
{
    const pb_copy_op *copy = step->detail;
    pb_digest now;
    if (!copy->folder)
        return 0;
    PB_TRY(pb_copy_files_digest(step, &now, NULL));
    return pb_digest_equal(&now, &copy->digest)
               ? 0
               : pb_fail("its files changed during the build; run the command again");
}

typedef struct {
    pb_copy_files files;
    pb_account owner;
    pb_placement placement;
    pb_times times;
} copying;

static void copying_release(copying *self)
{
    pb_copy_files_release(&self->files);
    pb_account_release(&self->owner);
    pb_placement_release(&self->placement);
    pb_times_release(&self->times);
}

static int see_stage(const pb_step *step, copying *self)
{
    const pb_copy_op *copy = step->detail;
    pb_strings *stack = &self->placement.stack;
    bool has_names = copy->owner && pb_owner_has_names(copy->owner);
    PB_TRY((has_names ? pb_steps_unpack : pb_snapshot_outline)(&step->below, stack));
    if (!copy->owner)
        return 0;
    self->placement.owner = &self->owner;
    return pb_account_find_owner(has_names ? stack : &(pb_strings){0}, copy->owner, &self->owner);
}

static int lay_out(pb_step *step, bool with_content, copying *self)
{
    const pb_copy_op *copy = step->detail;
    pb_placement *placement = &self->placement;
    *placement = (pb_placement){.mode = copy->mode, with_content, copy->is_mounted};
    PB_TRY(pb_copy_files_gather(step, false, &self->files));
    PB_TRY(see_stage(step, self));
    PB_TRY(pb_placement_open(placement, step->build->store.work.path));
    if (!copy->sources.count)
        PB_TRY(pb_place_folder(placement, copy->to));
    for (size_t i = 0; i < self->files.matches.count; i++)
        PB_TRY((self->files.are_archives.items[i] ? pb_place_archive : pb_place_match)(
            placement, &self->files.matches.items[i], copy->to));
    PB_TRY(pb_placement_finish(placement));
    self->times = pb_snapshot_times(step);
    /* A context's mtimes are in no key, so their order must not affect the layer. */
    self->times.is_flat = !copy->from.count;
    PB_TRY(pb_times_scan(&self->times, placement->tree.path));
    self->times.bytes = placement->bytes;
    return 0;
}

static int finish_tree(const pb_step *step, const copying *self)
{
    return check_unchanged(step)
               ?: pb_times_stamp(&self->times, self->placement.tree.path, &(pb_strings){0});
}

static int make(pb_step *step)
{
    const pb_copy_op *copy = step->detail;
    PB_AUTO(copying) self = {0};
    PB_TRY(lay_out(step, copy->op.is_read || !step->ships, &self));
    const char *tree = self.placement.tree.path;
    if (step->ships)
        PB_TRY(pb_snapshot_pack(step, tree, &self.times, pb_placement_adjust, &self.placement));
    PB_TRY(finish_tree(step, &self));
    return step->ships ? pb_snapshot_keep(step, tree, !self.placement.with_content)
                       : pb_step_keep_tree(step, tree);
}

/* A copy from a context is redone from the context, which has the real times that the layer
 * lacks. */
static int unpack(pb_step *step)
{
    const pb_copy_op *copy = step->detail;
    if (pb_snapshot_find(step))
        return 0;
    if (!copy->folder)
        return pb_step_unpack_layer(step);
    PB_AUTO(copying) self = {0};
    PB_TRY(pb_copy_fetch(step) ?: lay_out(step, true, &self) ?: finish_tree(step, &self));
    PB_TRY(pb_snapshot_keep(step, self.placement.tree.path, false));
    return pb_snapshot_unpack(step);
}

/* Files that return to an earlier content, as after a revert, must not get their earlier times
 * back. A cache mount would then hold newer objects, built from the content in between. */
static int follow_times(pb_step *step)
{
    const pb_copy_op *copy = step->detail;
    const pb_store *store = &step->build->store;
    if (!copy->folder)
        return 0;
    if (!step->ships) {
        step->tree = pb_digest_of_text(
            pb_build_text(step->build, "%s %s", step->key.text, copy->times.text));
        return 0;
    }
    pb_digest key = pb_digest_of_text(pb_build_text(step->build, "last copy %s %s %s",
                                                    pb_json_text(step->inputs, "sources"), copy->to,
                                                    step->solver->project));
    PB_AUTO_JSON json_t *last = pb_store_get_record(store, &key);
    PB_AUTO_JSON json_t *now = json_pack("{s:s}", "content", copy->digest.text);
    pb_error_clear();
    if (json_equal(last, now))
        return 0;
    if (last && step->status == PB_CACHED)
        PB_TRY(pb_snapshot_forget(step));
    return pb_store_put_record(store, &key, now);
}

static const pb_step_kind kind = {describe,
                                  make,
                                  unpack,
                                  pb_copy_fetch,
                                  .accept = follow_times,
                                  .outdated = pb_op_is_outdated,
                                  .runs_nothing = true,
                                  .unpacks_below = true};

const pb_copy_op *pb_copy_op_of(const pb_step *step)
{
    return step->kind == &kind ? step->detail : NULL;
}

static void add_inputs(pb_step *step, const pb_copy_op *copy)
{
    PB_AUTO(pb_hasher) all = {0};
    bool reads_owners = copy->from.count || copy->owner;
    PB_EACH (source, copy->sources) {
        pb_hasher_printf(&all, "%d %d %s", source->kind, source->unpacks, source->path);
        PB_AUTO(pb_buffer) content = {0};
        if (source->kind == PB_COPY_GIT)
            pb_source_describe_git(source->git, &content);
        pb_hasher_printf(&all, "%s%s%s", pb_buffer_text(&content), source->digest.text,
                         source->kind == PB_COPY_TEXT ? source->text : "");
        reads_owners |= source->unpacks;
    }
    PB_EACH (pattern, copy->excluded)
        pb_hasher_printf(&all, "exclude %s", *pattern);
    pb_hasher_printf(&all, "%d %d", copy->keeps_parents, copy->is_mounted);
    pb_step_input(step, "sources", "%s", pb_hasher_finish(&all).text);
    pb_step_input(step, "destination", "%s", copy->to);
    pb_step_input(step, "owner", "%s", copy->owner ?: "");
    pb_step_input(step, "mode", "%s", copy->mode ?: "");
    if (reads_owners)
        pb_step_input(step, "id_mode", "%s", pb_ids_mode());
}

pb_step *pb_copy_add(pb_build *build, const char *name, const pb_steps *below, pb_copy_op *copy)
{
    pb_step *step =
        pb_op_add(build, name, &kind, copy->is_linked ? &(pb_steps){0} : below, &copy->op);
    step->alias = pb_build_text(build, "%zu", below->count + 1);
    add_inputs(step, copy);
    pb_steps_extend(&step->mounted, &copy->from);
    pb_ops_will_read(&copy->from);
    if (copy->owner && pb_owner_has_names(copy->owner))
        pb_ops_will_read(&step->below);
    return step;
}

pb_step *pb_copy_add_tree(pb_build *build, const char *name, pb_copy_op *copy)
{
    pb_step *step = pb_step_new(build, name, &kind, NULL, false);
    step->detail = copy;
    step->alias = "the context";
    add_inputs(step, copy);
    return step;
}
