#include "build/component/build_tree.h"

#include "build/component/workspace.h"
#include "core/progress.h"
#include "sandbox/ids.h"
#include "sandbox/tmp.h"

#define SAVED "saved"

/* A matrix build continues after a failure, and the next variant must not delete the failed
 * tree. */
pb_digest pb_build_tree_family(const pb_step *step)
{
    const char *variant = step->build->options->variant;
    PB_AUTO_FREE char *text = pb_format("%s %s", pb_step_family(step).text, variant ?: "");
    return variant ? pb_digest_of_text(text) : pb_step_family(step);
}

pb_digest pb_build_tree_key(const pb_step *step)
{
    const pb_component *component = ((const pb_component_step *)step->detail)->component;
    /* Changing only the post script keeps the object files. */
    PB_AUTO_JSON json_t *inputs = json_copy(step->inputs);
    if (component->system || component->resume)
        json_object_del(inputs, PB_POST_INPUT);
    return pb_json_digest(inputs);
}

int pb_build_tree_open(pb_build_tree *tree, const pb_step *step)
{
    const pb_component *component = ((const pb_component_step *)step->detail)->component;
    pb_digest family = pb_build_tree_family(step), key = pb_build_tree_key(step);
    tree->component = step;
    PB_TRY(tree->lock = pb_store_lock_build_tree(&step->build->store, &family, &key, &tree->dir));
    tree->resumable = (component->system || component->resume) && !component->keep_at.text;
    PB_TRY(pb_checkpoint_open(&tree->checkpoint, tree->dir, PB_TREE_FOLDER));
    if (step->build->options->no_resume)
        PB_TRY(pb_checkpoint_discard(&tree->checkpoint));
    tree->keep = pb_checkpoint_exists(&tree->checkpoint);
    return 0;
}

void pb_build_tree_release(pb_build_tree *tree)
{
    if (!tree->dir)
        return;
    if (tree->keep || tree->lock < 0) {
        free(tree->dir);
    } else {
        pb_error *pending = pb_error_take();
        pb_checkpoint_discard(&tree->checkpoint); /* first, in case we are killed halfway */
        pb_scratch_release(&(pb_scratch){tree->dir});
        pb_error_raise(pending);
    }
    pb_checkpoint_release(&tree->checkpoint);
    pb_close_descriptor(&tree->lock);
    *tree = (pb_build_tree){0};
}

int pb_build_tree_share(const pb_build_tree *tree, pb_runner *runner, int mode)
{
    return pb_sandbox_share(&runner->sandbox,
                            &(pb_share){PB_BUILD_FOLDER, tree->checkpoint.tree, mode});
}

int pb_build_tree_reset(pb_build_tree *tree)
{
    const char *current = tree->checkpoint.tree;
    PB_AUTO_FREE char *saved = pb_path_join(tree->dir, SAVED);
    PB_AUTO_FREE char *failure = pb_path_join(tree->dir, PB_FAILURE_FOLDER);
    PB_TRY(pb_tree_remove(failure));
    bool usable = tree->resumable && pb_checkpoint_exists(&tree->checkpoint);
    /* If a saved tree exists already, the last attempt ended before it could restore it. */
    if (usable && !pb_file_exists(saved))
        usable = rename(current, saved) == 0;
    if (!usable) {
        PB_TRY(pb_checkpoint_discard(&tree->checkpoint));
        PB_TRY(pb_tree_remove(saved));
        PB_TRY(pb_tree_remove(tree->checkpoint.tmp));
    }
    tree->keep = usable;
    PB_TRY(pb_tree_remove(current));
    return pb_make_directories(current);
}

int pb_build_tree_resume(pb_build_tree *tree, pb_runner *runner)
{
    if (tree->resumable)
        PB_TRY(pb_tmp_push_layer(&runner->sandbox, tree->checkpoint.tmp));
    const char *current = tree->checkpoint.tree;
    PB_AUTO_FREE char *saved = pb_path_join(tree->dir, SAVED);
    if (!(tree->resumed = pb_file_exists(saved)))
        return 0;
    pb_note("resuming in the build tree of an earlier attempt");
    PB_TRY(pb_checkpoint_roll_back(&tree->checkpoint, saved, current));
    PB_TRY(pb_tree_remove(current));
    return rename(saved, current) < 0 ? pb_fail_errno("cannot move %s", saved) : 0;
}

int pb_build_tree_watch(pb_build_tree *tree, pb_runner *runner)
{
    if (!tree->resumable)
        return 0;
    PB_TRY(pb_sandbox_share(&runner->sandbox, &(pb_share){"journal", tree->checkpoint.journal}));
    PB_TRY(pb_checkpoint_begin(&tree->checkpoint, pb_runner_inside(runner, PB_BUILD_FOLDER),
                               runner->log));
    pb_make_journal_enable(&runner->env, pb_runner_inside(runner, "journal"));
    runner->watch = pb_checkpoint_watch;
    runner->watch_context = &tree->checkpoint;
    tree->keep = true;
    return 0;
}

void pb_build_tree_stop_watching(pb_build_tree *tree, pb_runner *runner)
{
    /* A make that exits normally has waited for its jobs, and has reported those that failed. */
    if (runner->watch && runner->last_status >= 0 && runner->last_status < 128)
        pb_checkpoint_mark_idle(&tree->checkpoint);
    runner->watch = NULL;
    pb_make_journal_disable(&runner->env);
}

int pb_build_tree_mark_complete(pb_build_tree *tree)
{
    return pb_checkpoint_mark_complete(&tree->checkpoint);
}

bool pb_build_tree_is_complete(const pb_build_tree *tree)
{
    PB_AUTO_FREE char *saved = pb_path_join(tree->dir, SAVED);
    return pb_checkpoint_is_complete(&tree->checkpoint) && !pb_file_exists(saved) &&
           pb_is_directory(tree->checkpoint.tree);
}
