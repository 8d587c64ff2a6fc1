/* Rolls a build tree back to its checkpoint. */
#include "build/component/checkpoint.h"

#include "core/tree.h"
#include "sandbox/boundary.h"

#include <fnmatch.h>

enum { JOURNAL_LIMIT = 1 << 30 };

typedef struct {
    const char *saved, *fresh;
    json_int_t since;
    const json_t *ninja_logs; /* after a crash */
    bool *lost_configuration;
} rollback;

static json_int_t change_time(const struct stat *status)
{
    return status->st_ctim.tv_sec * 1000000000LL + status->st_ctim.tv_nsec;
}

static bool is_named(const char *path, const char *pattern)
{
    return fnmatch(pattern, pb_path_name(path), FNM_EXTMATCH) == 0;
}

static int undo(const rollback *self, const char *relative)
{
    PB_AUTO_FREE char *path = pb_path_join(self->saved, relative);
    /* `pre` has run on the fresh source. */
    PB_AUTO_FREE char *folder = pb_path_parent(relative);
    PB_AUTO_CLOSE int original = self->fresh ? pb_boundary_open_in(self->fresh, folder) : -1;
    PB_TRY(pb_tree_remove(path));
    if (original >= 0 && renameat(original, pb_path_name(relative), AT_FDCWD, path) == 0)
        return 0;
    /* Makefiles include these dependency files and cannot remake them. Empty ones are enough, since
     * the source does not change. */
    if (is_named(path, "@(*depend.make|*.Po|*.Plo)"))
        return pb_file_write(path, "", 0);
    *self->lost_configuration |=
        is_named(path, "@(Makefile|*.make|*.ninja|CMakeCache.txt|config.status)");
    return 0;
}

static int undo_if_recent(const pb_entry *entry, void *context)
{
    const rollback *self = context;
    if (S_ISDIR(entry->status.st_mode) || pb_equal(entry->name, ".ninja_deps"))
        return 0;
    if (!pb_equal(entry->name, ".ninja_log"))
        return change_time(&entry->status) >= self->since ? undo(self, entry->path) : 0;
    if (!self->ninja_logs)
        return 0;
    PB_TRY(pb_tree_remove_at(entry->parent, entry->name));
    return pb_file_put(self->saved, entry->path, pb_json_text(self->ninja_logs, entry->path) ?: "");
}

/* A target such as `test` may also name a file or folder that the build has not made. */
static bool is_made_since(const char *path, json_int_t time)
{
    struct statx status;
    if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, &status) < 0)
        return false;
    struct statx_timestamp made = S_ISDIR(status.stx_mode) ? status.stx_btime : status.stx_ctime;
    return made.tv_sec * 1000000000LL + made.tv_nsec >= time;
}

static int undo_target(const rollback *self, const char *relative)
{
    PB_AUTO_FREE char *named = pb_path_join(self->saved, relative + strspn(relative, "/"));
    if (pb_ends_with(named, "/"))
        named[strlen(named) - 1] = '\0';
    PB_AUTO_FREE char *parent = pb_path_parent(named);
    PB_AUTO_FREE char *folder = realpath(parent, NULL);
    PB_AUTO_FREE char *top = realpath(self->saved, NULL);
    PB_AUTO_FREE char *path = pb_path_join(folder ?: "", pb_path_name(named));
    if (!folder || !top || !pb_path_within(folder, top) ||
        pb_after(pb_path_name(path), ".ninja_") || pb_only(pb_path_name(path), ".") ||
        !is_made_since(path, self->since))
        return 0;
    return undo(self, path + strlen(top) + 1);
}

static void add_failed(pb_strings *targets, const char *journal, const json_t *failed)
{
    PB_AUTO(pb_strings) started = pb_split(json_array_size(failed) ? journal : "", "\n");
    PB_JSON_EACH (name, failed) {
        const char *text = json_string_value(name) ?: "";
        PB_AUTO_FREE char *ending = pb_format("%s%s", *text == '/' ? "" : "/", text);
        PB_EACH (target, started)
            if (pb_ends_with(*target, ending))
                pb_strings_add(targets, *target);
    }
}

/* `inside` is the folder's path in the sandbox. */
static int roll_back(rollback self, const json_t *progress, const char *inside,
                     const pb_strings *targets)
{
    self.since = json_integer_value(json_object_get(progress, "suspect_since"));
    if (self.since)
        PB_TRY(pb_tree_walk(self.saved, undo_if_recent, NULL, &self));
    self.since = json_integer_value(json_object_get(progress, "began"));
    PB_EACH (target, *targets)
        if (pb_path_within(*target, inside))
            PB_TRY(undo_target(&self, *target + strlen(inside)));
    return 0;
}

int pb_checkpoint_roll_back(pb_checkpoint *checkpoint, const char *saved, const char *fresh)
{
    const json_t *progress = checkpoint->progress;
    PB_AUTO(pb_buffer) journal = {0};
    PB_TRY(pb_file_read(checkpoint->journal, JOURNAL_LIMIT, &journal));
    size_t seen = json_integer_value(json_object_get(progress, "journal"));
    PB_AUTO(pb_strings) targets = pb_split(journal.data + PB_MIN(seen, journal.size), "\n");
    PB_JSON_EACH (target, json_object_get(progress, "running"))
        pb_strings_add(&targets, json_string_value(target) ?: "");
    add_failed(&targets, journal.data, json_object_get(progress, "failed"));

    rollback self = {saved, fresh, .ninja_logs = json_object_get(progress, "ninja"),
                     &checkpoint->lost_configuration};
    PB_TRY(roll_back(self, progress, pb_json_text(progress, "inside") ?: "", &targets));
    self.saved = checkpoint->tmp;
    self.fresh = NULL;
    return pb_is_directory(self.saved) ? roll_back(self, progress, "/tmp", &targets) : 0;
}
