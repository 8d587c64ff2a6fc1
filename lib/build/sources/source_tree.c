#include "build/sources/sources.h"

static int write_local(const pb_build *build, const pb_pinned_source *pinned, const char *dir)
{
    PB_AUTO(pb_local) local = pb_source_local(build, pinned);
    PB_TRY(pb_local_copy(&local, dir));
    return pb_local_check(&local, build->store.memos, &pinned->digest);
}

static int set_time(const pb_entry *entry, void *epoch)
{
    return pb_entry_set_time(entry, *(const time_t *)epoch);
}

int pb_sources_write(const pb_source_set *set, const pb_runner *runner, const char *dir)
{
    const pb_build *build = runner->step->build;
    PB_TRY(pb_make_directories(dir));
    PB_AUTO_CLOSE int root = pb_file_open(dir, O_RDONLY | O_DIRECTORY);
    PB_TRY(root);
    PB_EACH (pinned, set->sources) {
        const pb_source *source = pinned->source;
        PB_AUTO(pb_scratch) scratch = {0};
        PB_TRY(pb_scratch_make(&scratch, runner->sandbox.scratch.path));
        PB_AUTO_FREE char *top = NULL;
        PB_TRY(source->git.text ? pb_source_write_git(runner, set->component, pinned, scratch.path)
               : source->url.text || source->pypi.text
                   ? pb_source_write_download(build, pinned, scratch.path, &top)
                   : write_local(build, pinned, scratch.path));
        PB_AUTO_CLOSE int from = pb_file_open(top ?: scratch.path, O_RDONLY | O_DIRECTORY);
        PB_TRY(from);
        PB_AUTO_CLOSE int to = pb_tree_open_directory(root, source->to.text);
        PB_TRY(to);
        /* Two repositories cannot be merged, so the later one stays. */
        if (faccessat(from, ".git", F_OK, AT_SYMLINK_NOFOLLOW) == 0 && source->git.text)
            PB_TRY(pb_tree_remove_at(to, ".git"));
        PB_TRY(pb_tree_move_into(from, to));
    }
    return pb_tree_walk(dir, set_time, NULL, (void *)&build->epoch);
}
