#include "source/local.h"

#include <fnmatch.h>
#include <time.h>

void pb_local_release(pb_local *local)
{
    pb_strings_release(&local->patterns);
}

bool pb_local_excludes(const char *pattern, const char *path)
{
    const char *subject = strchr(pattern, '/') ? path : pb_path_name(path);
    return fnmatch(pattern, subject, FNM_PATHNAME) == 0;
}

typedef struct {
    const pb_local *local;
    PB_LIST(struct stat) hidden;
    pb_visitor *visit;
    void *context;
} filter;

static bool left_out(const filter *state, const pb_entry *entry)
{
    PB_EACH (hidden, state->hidden)
        if (hidden->st_ino == entry->status.st_ino && hidden->st_dev == entry->status.st_dev)
            return true;
    PB_EACH (pattern, state->local->patterns)
        if (pb_local_excludes(*pattern, entry->path))
            return true;
    return false;
}

static int visit_filtered(const pb_entry *entry, void *context)
{
    const filter *state = context;
    mode_t mode = entry->status.st_mode;
    if (*entry->path && (left_out(state, entry) || S_ISSOCK(mode)))
        return PB_WALK_SKIP;
    if (!S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode))
        return pb_fail("%s is a device or a pipe; list it under exclude", entry->name);
    pb_entry normal = *entry;
    normal.status.st_mode = (mode & S_IFMT) | (S_ISREG(mode) && !(mode & 0100) ? 0644 : 0755);
    return state->visit(&normal, state->context);
}

int pb_local_walk(const pb_local *local, pb_visitor *visit, void *context)
{
    PB_AUTO_FREE char *real = realpath(local->path, NULL);
    pb_entry top = {AT_FDCWD, real, ""};
    if (!real || stat(real, &top.status) < 0)
        return pb_fail_errno("cannot read %s", local->path);
    filter state = {local, .visit = visit, .context = context};
    struct stat status;
    if (local->hidden)
        PB_EACH (path, *local->hidden) {
            PB_AUTO_FREE char *partial = pb_path_partial(*path);
            if (stat(*path, &status) == 0)
                PB_PUSH(state.hidden, status);
            if (stat(partial, &status) == 0)
                PB_PUSH(state.hidden, status);
        }
    int result = S_ISDIR(top.status.st_mode) ? pb_tree_walk(real, visit_filtered, NULL, &state)
                                             : visit_filtered(&top, &state);
    free(state.hidden.items);
    return result < 0 ? pb_context("%s", local->path) : 0;
}

typedef struct {
    const char *dir, *lone_name;
} copy_target;

static int copy_entry(const pb_entry *entry, void *context)
{
    const copy_target *target = context;
    PB_AUTO_FREE char *path =
        pb_path_join(target->dir, *entry->path ? entry->path : target->lone_name);
    if (S_ISDIR(entry->status.st_mode))
        return pb_make_directories(path);
    if (S_ISLNK(entry->status.st_mode)) {
        PB_AUTO_FREE char *link = pb_entry_target(entry);
        return !link ? -1 : symlink(link, path) < 0 ? pb_fail_errno("cannot make %s", path) : 0;
    }
    PB_AUTO_CLOSE int from = pb_entry_open(entry);
    PB_TRY(from);
    PB_AUTO_CLOSE int to =
        open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, entry->status.st_mode & 0777);
    return to < 0 ? pb_fail_errno("cannot create %s", path) : pb_copy_bytes(from, to, path);
}

int pb_local_copy(const pb_local *local, const char *dir)
{
    return pb_local_walk(local, copy_entry, &(copy_target){dir, pb_path_name(local->path)});
}
