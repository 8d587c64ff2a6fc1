#include "build/component/sources.h"

#include "source/patch.h"
#include "source/unpack.h"
#include "source/url.h"

/* Patched files are newer than what was generated from them, even where time has 2 s steps. */
enum { PATCH_DELAY_SECONDS = 2 };

static bool is_installed_whole(const char *name)
{
    return pb_ends_with(name, ".whl") || pb_ends_with(name, ".jar") || pb_ends_with(name, ".deb");
}

/* Sets `top` to the folder in `dir` that holds the source. */
static int write_download(const pb_build *build, const pb_pinned_source *pinned, const char *dir,
                          char **top)
{
    const pb_source *source = pinned->source;
    PB_AUTO_FREE char *blob = pb_store_blob_path(&build->store, &pinned->digest);
    PB_AUTO_FREE char *name = pb_url_file_name(pinned->place);
    bool extract = source->extract < 0 ? !is_installed_whole(name) : source->extract;
    int result = extract ? pb_unpack_source(blob, dir, PB_MAX(source->strip, 0)) : 1;
    if (result < 0)
        return pb_context("%s", name);
    if (result > 0 && extract && (source->extract > 0 || source->strip >= 0))
        return pb_fail("%s is no tar or zip archive, so it cannot be extracted", name);
    if (result > 0) {
        PB_AUTO_FREE char *copy = pb_path_join(dir, name);
        return pb_file_copy(blob, copy);
    }
    PB_AUTO_CLOSE int fd = pb_file_open(dir, O_RDONLY | O_DIRECTORY);
    PB_AUTO(pb_strings) names = {0};
    PB_TRY(pb_directory_list(fd, dir, &names));
    if (!names.count)
        return pb_fail("nothing is left of %s; lower its strip", name);
    struct stat status;
    if (source->strip < 0 && names.count == 1 &&
        fstatat(fd, names.items[0], &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode))
        *top = pb_path_join(dir, names.items[0]);
    return 0;
}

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

int pb_sources_write(const pb_source_set *set, const pb_job *job, const char *dir)
{
    const pb_build *build = job->step->build;
    PB_TRY(pb_make_directories(dir));
    PB_AUTO_CLOSE int root = pb_file_open(dir, O_RDONLY | O_DIRECTORY);
    PB_TRY(root);
    PB_EACH (pinned, set->sources) {
        const pb_source *source = pinned->source;
        PB_AUTO(pb_scratch) scratch = {0};
        PB_TRY(pb_scratch_make(&scratch, job->sandbox.scratch.path));
        PB_AUTO_FREE char *top = NULL;
        PB_TRY(source->git.text ? pb_source_check_out(build, set->component->name.text, pinned,
                                                      scratch.path, NULL)
               : source->url.text || source->pypi.text
                   ? write_download(build, pinned, scratch.path, &top)
                   : write_local(build, pinned, scratch.path));
        PB_AUTO_CLOSE int from = pb_file_open(top ?: scratch.path, O_RDONLY | O_DIRECTORY);
        PB_TRY(from);
        PB_AUTO_CLOSE int to = pb_tree_open_directory(root, source->to.text);
        PB_TRY(to);
        PB_TRY(pb_tree_move_into(from, to));
    }
    return pb_tree_walk(dir, set_time, NULL, (void *)&build->epoch);
}

static int set_time_if_patched(const pb_entry *entry, void *context)
{
    time_t epoch = *(const time_t *)context;
    return entry->status.st_mtime == epoch ? 0
                                           : pb_entry_set_time(entry, epoch + PATCH_DELAY_SECONDS);
}

int pb_sources_patch(const pb_source_set *set, pb_job *job, const char *dir)
{
    const pb_component *component = set->component;
    PB_EACH (patch, component->patches) {
        PB_AUTO(pb_buffer) text = {0};
        PB_AUTO(pb_buffer) log = {0};
        pb_digest digest;
        PB_TRY(pb_patch_read(patch->file.text, &text));
        PB_TRY(pb_digest_of_file(patch->file.text, &digest));
        if (!pb_digest_equal(&digest, &set->patches.items[patch - component->patches.items]))
            return pb_fail("%s changed during the build; run the command again", patch->file.text);
        int result = pb_patch_apply(&(pb_patch_job){patch->file.text, &text, patch->strip}, dir,
                                    job->sandbox.scratch.path, &log);
        PB_TRY(pb_job_log(job, pb_buffer_text(&log)));
        PB_TRY(result);
    }
    return component->patches.count
               ? pb_tree_walk(dir, set_time_if_patched, NULL, &job->step->build->epoch)
               : 0;
}
