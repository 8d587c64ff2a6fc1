#include "build/own_files.h"

#include "core/progress.h"

#include "core/file.h"
#include "core/path.h"
#include <fcntl.h>

/* The list is {PATH: STAMP}. These two stamps match any file. */
#define SECRET "secret"
#define PENDING "pending"

static char *stamp_of(const char *path)
{
    struct statx status;
    if (statx(AT_FDCWD, path, 0, STATX_BASIC_STATS | STATX_BTIME, &status) < 0)
        return NULL;
    struct statx_timestamp time = S_ISDIR(status.stx_mode) ? status.stx_btime : status.stx_mtime;
    return pb_format("%ju %jd.%u", (uintmax_t)status.stx_ino, (intmax_t)time.tv_sec, time.tv_nsec);
}

static bool is_secret(const pb_build *build, const char *path)
{
    PB_EACH (secret, build->options->secrets)
        if (pb_equal(strchr(*secret, '=') + 1, path))
            return true;
    return false;
}

/* Returns the updated list. */
static json_t *update_list(const pb_build *build, bool has_ended)
{
    PB_AUTO_FREE char *list_path = pb_store_own_files_path(&build->store);
    PB_AUTO(pb_staged_file) file = {0};
    if (pb_staged_file_open(&file, list_path) < 0)
        return NULL;
    PB_AUTO_JSON json_t *old = pb_json_read(list_path);
    PB_AUTO_JSON json_t *list = json_object();
    pb_error_clear();
    const char *known;
    json_t *stamp;
    json_object_foreach (old, known, stamp)
        if (pb_file_exists(known))
            json_object_set(list, known, stamp);
    for (size_t i = 0; i < build->own_files_of_this_run; i++) {
        const char *given = build->own_files.items[i];
        PB_AUTO_FREE char *path = realpath(given, NULL) ?: pb_path_absolute(given);
        /* Writing into a folder does not change its stamp. */
        PB_AUTO_FREE char *now =
            has_ended || pb_is_directory(path) ? stamp_of(path) : pb_copy(PENDING);
        /* A lock file is committed, so it must be treated the same on every host. */
        if (!pb_equal(given, build->recipe->lock_path) && pb_file_exists(path) >= has_ended)
            pb_json_set_text(list, path, is_secret(build, given) ? SECRET : now);
    }
    if (json_equal(list, old))
        return PB_STEAL(list);
    PB_AUTO_FREE char *text = pb_json_compact(list);
    if (pb_write_all(file.fd, text, strlen(text), list_path) < 0 ||
        pb_staged_file_commit_unsynced(&file) < 0)
        return NULL;
    return PB_STEAL(list);
}

static void add_real(pb_strings *paths, const char *path)
{
    char *real = path ? realpath(path, NULL) : NULL;
    if (real)
        pb_strings_take(paths, real);
}

static pb_strings inputs_of(const pb_recipe *recipe)
{
    pb_strings inputs = {0};
    add_real(&inputs, recipe->context);
    PB_EACH (file, recipe->files)
        add_real(&inputs, file->from.text);
    PB_EACH (place, recipe->hooks)
        add_real(&inputs, place->text);
    PB_EACH (place, recipe->plans)
        add_real(&inputs, place->text);
    PB_EACH (component, recipe->components)
        PB_EACH (source, (*component)->sources)
            add_real(&inputs, source->path.text);
    return inputs;
}

static bool lies_below(const char *path, const pb_strings *folders)
{
    PB_EACH (folder, *folders)
        if (pb_path_within(path, *folder) && !pb_equal(path, *folder))
            return true;
    return false;
}

int pb_own_files_load(pb_build *build)
{
    /* A worker has its driver's list. */
    if (build->options->only_step)
        return 0;
    build->own_files_of_this_run = build->own_files.count;
    PB_AUTO_JSON json_t *list = update_list(build, false);
    if (!list)
        return -1;
    PB_AUTO(pb_strings) inputs = inputs_of(build->recipe);
    PB_AUTO(pb_strings) ours = {0};
    PB_EACH (path, build->own_files) {
        size_t before = ours.count;
        add_real(&ours, *path);
        if (build->recipe->is_dockerfile && ours.count > before && is_secret(build, *path) &&
            lies_below(ours.items[before], &inputs))
            pb_say("%s is left out of the build context, since it is a secret", *path);
    }
    const char *known;
    json_t *stored;
    json_object_foreach (list, known, stored) {
        const char *stamp = json_string_value(stored);
        PB_AUTO_FREE char *path = lies_below(known, &inputs) ? realpath(known, NULL) : NULL;
        PB_AUTO_FREE char *now = path ? stamp_of(path) : NULL;
        /* A Dockerfile may well copy an output folder, such as one of wheels. */
        if (path && build->recipe->is_dockerfile && pb_is_directory(path) &&
            !pb_ends_with(path, ".oci"))
            continue;
        if (!path || pb_strings_has(&ours, path) ||
            !(pb_equal(stamp, SECRET) || pb_equal(stamp, PENDING) || pb_equal(stamp, now)))
            continue;
        const char *why = pb_equal(stamp, SECRET) ? "took it as a secret" : "wrote it";
        if (build->recipe->is_dockerfile)
            pb_say("a COPY of its folder leaves out %s, since an earlier run %s", path, why);
        else
            pb_say("%s is left out of the recipe's folders, since an earlier run %s; an entry that "
                   "names it still takes it",
                   path, why);
        pb_strings_add(&build->own_files, path);
    }
    return 0;
}

void pb_own_files_stamp(const pb_build *build)
{
    pb_error *pending = pb_error_take();
    if (build->own_files_of_this_run)
        json_decref(update_list(build, true));
    pb_error_raise(pending);
}
