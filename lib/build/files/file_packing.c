#include "build/files/file_packing.h"

#include "build/base_trees.h"
#include "build/files/file_pruning.h"
#include "build/prune.h"
#include "core/process.h"
#include "core/threads.h"

static bool is_built_upon(const pb_step *step)
{
    PB_EACH (other, step->build->steps)
        PB_EACH (lower, (*other)->below)
            if (*lower == step || (*lower)->draft == step)
                return true;
    return false;
}

int pb_files_stack_below(pb_step *step, pb_strings *stack)
{
    pb_build *build = step->build;
    bool only_looks = step->below.count == 1 && build->base->image.layers.count &&
                      !build->base->steps.count && !build->components.count && !is_built_upon(step);
    return only_looks ? pb_base_index(build, build->base, stack)
                      : pb_steps_unpack(&step->below, stack);
}

typedef struct {
    pb_step *step;
    const pb_file_entries *entries;
    pb_packed_files *packed;
    pb_file_list list, guess;
    pb_helper checker;
    bool is_listed;
    _Atomic bool guess_is_wrong;
} packing;

static void packing_release(packing *work)
{
    pb_file_list_release(&work->list);
    pb_file_list_release(&work->guess);
}

static int list_files(packing *work, const pb_strings *stack)
{
    return pb_file_list_make(&work->list, work->step->build, work->entries,
                             work->step->below.count ? stack : NULL);
}

static int pack(packing *work, const pb_file_list *list)
{
    PB_OWNED(pb_layer_writer) *writer = NULL;
    PB_TRY(pb_step_open_layer(work->step, list->bytes, &writer));
    if (is_built_upon(work->step))
        PB_TRY(pb_scratch_make(&work->packed->tree, work->step->build->store.work.path)
                   ?: pb_layer_writer_unpack_too(writer, work->packed->tree.path));
    PB_TRY(pb_file_list_write(list, writer, &work->guess_is_wrong));
    double idle_since = pb_now();
    PB_TRY(pb_helper_join(&work->checker));
    work->step->began += pb_now() - idle_since; /* the wait counts as the base's time */
    return work->guess_is_wrong ? -1 : pb_layer_writer_finish(writer, &work->packed->layer);
}

static int check_guess(void *context)
{
    packing *work = context;
    PB_AUTO(pb_strings) stack = {0};
    work->is_listed = (pb_files_stack_below(work->step, &stack) ?: list_files(work, &stack)) == 0;
    work->guess_is_wrong = !work->is_listed || !pb_file_lists_agree(&work->list, &work->guess);
    if (!work->guess_is_wrong)
        pb_file_list_release(&work->list);
    return work->is_listed ? 0 : -1;
}

/* Usually the destination has no symlink and no special folder on its path. So the files are packed
 * on that assumption while the base is still being pulled, and again if it was wrong. */
static int pack_beside_the_pull(packing *work)
{
    PB_TRY(pb_file_list_make(&work->guess, work->step->build, work->entries, &(pb_strings){0}));
    PB_TRY(pb_helper_start(&work->checker, check_guess, work));
    int result = pack(work, &work->guess);
    PB_TRY(pb_helper_join(&work->checker));
    if (!work->is_listed || !work->guess_is_wrong)
        return result;
    pb_error_clear();
    pb_step_end_upload(work->step);
    pb_scratch_release(&work->packed->tree);
    work->guess_is_wrong = false;
    return pack(work, &work->list);
}

static int pack_after_the_pull(packing *work)
{
    PB_AUTO(pb_strings) stack = {0};
    PB_TRY(pb_files_stack_below(work->step, &stack));
    work->step->began = pb_now();
    PB_AUTO(pb_scratch) copies = {0};
    PB_TRY(list_files(work, &stack));
    if (pb_step_prunes(work->step))
        PB_TRY(pb_scratch_make(&copies, work->step->build->store.work.path)
                   ?: pb_file_list_prune(&work->list, work->step, copies.path));
    return pack(work, &work->list);
}

int pb_files_pack(pb_step *step, const pb_file_entries *entries, pb_packed_files *packed)
{
    PB_AUTO(packing) work = {step, entries, packed};
    bool guesses = step->below.count && !pb_base_is_unpacked(step->build) && !pb_step_prunes(step);
    return guesses ? pack_beside_the_pull(&work) : pack_after_the_pull(&work);
}

void pb_packed_files_release(pb_packed_files *packed)
{
    pb_scratch_release(&packed->tree);
}
