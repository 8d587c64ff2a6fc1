/* A component's patches, from files or from URLs. */
#include "build/sources/sources.h"

#include "source/patch.h"
#include "source/url.h"

/* Patched files are newer than what was generated from them, even where time has 2 s steps. */
enum { PATCH_DELAY_SECONDS = 2 };

static pb_digest *digest_of(const pb_source_set *set, const pb_patch *patch)
{
    return &set->patches.items[patch - set->component->patches.items];
}

const char *pb_patch_file_name(const pb_build *build, const pb_patch *patch)
{
    return patch->url.text ? pb_pool_own(build->pool, pb_url_file_name(patch->url.text))
                           : pb_path_name(patch->file.text);
}

int pb_patches_pin(pb_build *build, pb_source_set *set)
{
    PB_EACH (patch, set->component->patches) {
        if (patch->file.text && !pb_file_exists(patch->file.text))
            return pb_fail_at(
                patch->file.at, "there is no patch %s; a path is relative to the recipe%s",
                patch->file.text,
                strstr(patch->file.text, "://") ? ", and a URL goes under `url`" : "");
        if (patch->file.text)
            continue;
        if (!strstr(patch->url.text, "://"))
            return pb_fail_at(patch->url.at, "this is no URL; for a local patch, use file");
        pb_pinned_source pinned = {&(pb_source){.url = patch->url, .sha256 = patch->sha256}};
        if (pb_source_pin_download(build, set->component->name.text, &pinned) < 0)
            return pb_hint_place(patch->url.at);
        *digest_of(set, patch) = pinned.digest;
    }
    return 0;
}

int pb_patches_describe(pb_source_set *set, pb_step *step)
{
    PB_EACH (patch, set->component->patches) {
        pb_digest *digest = digest_of(set, patch);
        if (patch->file.text)
            PB_TRY(pb_digest_of_file(patch->file.text, digest));
        const char *name = pb_patch_file_name(step->build, patch);
        if (*patch->sha256.text && !pb_digest_equal(digest, &patch->sha256))
            return pb_fail("the patch %s has the wrong checksum\n  expected %s\n  received %s",
                           patch->file.text ?: name, patch->sha256.text, digest->text);
        PB_AUTO_FREE char *input =
            pb_format("patch %td (%s)", digest - set->patches.items + 1, name);
        pb_step_input(step, input, "%s strip %d%s%s", digest->text, patch->strip,
                      patch->subdir.text ? " in " : "", patch->subdir.text ?: "");
    }
    return 0;
}

int pb_patches_fetch(const pb_source_set *set, const pb_build *build)
{
    PB_EACH (patch, set->component->patches) {
        pb_digest digest = *digest_of(set, patch);
        if (patch->url.text &&
            pb_build_download(build, *patch->sha256.text ? NULL : set->component->name.text,
                              patch->url.text, &digest) < 0)
            return pb_hint_place(patch->url.at);
    }
    return 0;
}

int pb_patches_read(const pb_source_set *set, const pb_build *build, const pb_patch *patch,
                    pb_buffer *text)
{
    PB_AUTO_FREE char *blob =
        patch->url.text ? pb_store_blob_path(&build->store, digest_of(set, patch)) : NULL;
    const char *path = blob ?: patch->file.text;
    pb_digest digest;
    PB_TRY(pb_patch_read(path, text));
    PB_TRY(pb_digest_of_file(path, &digest));
    if (!pb_digest_equal(&digest, digest_of(set, patch)))
        return pb_fail("%s changed during the build; run the command again", path);
    return 0;
}

static int set_time_if_patched(const pb_entry *entry, void *context)
{
    time_t epoch = *(const time_t *)context;
    return entry->status.st_mtime == epoch ? 0
                                           : pb_entry_set_time(entry, epoch + PATCH_DELAY_SECONDS);
}

int pb_sources_patch(const pb_source_set *set, pb_runner *runner, const char *dir)
{
    pb_build *build = runner->step->build;
    PB_EACH (patch, set->component->patches) {
        PB_AUTO(pb_buffer) text = {0};
        PB_AUTO(pb_buffer) log = {0};
        PB_TRY(pb_patches_read(set, build, patch, &text));
        pb_patch_job work = {patch->file.text ?: pb_patch_file_name(build, patch), &text,
                             patch->strip, patch->subdir.text};
        int result = pb_patch_apply(&work, dir, runner->sandbox.scratch.path, &log);
        PB_TRY(pb_runner_log(runner, pb_buffer_text(&log)));
        PB_TRY(result);
    }
    return set->component->patches.count
               ? pb_tree_walk(dir, set_time_if_patched, NULL, &build->epoch)
               : 0;
}
