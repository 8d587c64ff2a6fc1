#include "source/local.h"

#include "core/json.h"
#include "source/xattr.h"

#include <fnmatch.h>
#include <time.h>

void pb_local_release(pb_local *local)
{
    pb_strings_release(&local->patterns);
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
        if (fnmatch(*pattern, strchr(*pattern, '/') ? entry->path : entry->name, FNM_PATHNAME) == 0)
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
        PB_EACH (path, *local->hidden)
            if (stat(*path, &status) == 0)
                PB_PUSH(state.hidden, status);
    int result = S_ISDIR(top.status.st_mode) ? pb_tree_walk(real, visit_filtered, NULL, &state)
                                             : visit_filtered(&top, &state);
    free(state.hidden.items);
    return result < 0 ? pb_context("%s", local->path) : 0;
}

typedef struct {
    pb_hasher hasher;
    struct timespec now;
    bool settled;
} fingerprint;

/* No write can keep a file's change time, unless it falls in the same tick of the file system's
 * clock. So a file that changed within the last tick is not remembered. */
static int add_status(const pb_entry *entry, void *context)
{
    fingerprint *state = context;
    const struct stat *status = &entry->status;
    if (S_ISDIR(status->st_mode)) {
        pb_hasher_printf(&state->hasher, "%s/", entry->path);
        return 0;
    }
    struct timespec changed = status->st_ctim;
    double age = (double)(state->now.tv_sec - changed.tv_sec) +
                 (double)(state->now.tv_nsec - changed.tv_nsec) / 1e9;
    state->settled &= age > (changed.tv_nsec ? 0.02 : 2.0);
    pb_hasher_printf(&state->hasher, "%s %ju %ju %jd %jd.%ld %jd", entry->path,
                     (uintmax_t)status->st_dev, (uintmax_t)status->st_ino,
                     (intmax_t)status->st_size, (intmax_t)changed.tv_sec, changed.tv_nsec,
                     (intmax_t)status->st_mtime);
    return 0;
}

typedef struct {
    pb_hasher hasher;
    json_t *first_names; /* of files with several links, by inode */
} content;

static int add_content(const pb_entry *entry, void *context)
{
    content *state = context;
    const struct stat *status = &entry->status;
    pb_hasher_printf(&state->hasher, "%o %s", status->st_mode, entry->path);
    if (S_ISLNK(status->st_mode)) {
        PB_AUTO_FREE char *target = pb_entry_target(entry);
        if (target)
            pb_hasher_printf(&state->hasher, "%s", target);
        return target ? 0 : -1;
    }
    if (S_ISREG(status->st_mode) && status->st_nlink > 1) {
        PB_AUTO_FREE char *inode =
            pb_format("%ju %ju", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
        if (pb_json_text(state->first_names, inode)) {
            pb_hasher_printf(&state->hasher, "link %s", pb_json_text(state->first_names, inode));
            return 0;
        }
        pb_json_set_text(state->first_names, inode, entry->path);
    }
    PB_AUTO_CLOSE int fd = pb_entry_open(entry);
    PB_TRY(fd);
    PB_AUTO(pb_xattrs) xattrs = {0};
    PB_TRY(pb_xattrs_read(fd, entry->path, &xattrs));
    PB_EACH (xattr, xattrs) {
        pb_hasher_printf(&state->hasher, "attribute %zu %s", xattr->value.size, xattr->name);
        pb_hasher_add(&state->hasher, xattr->value.data, xattr->value.size);
    }
    if (S_ISDIR(status->st_mode))
        return 0;
    pb_hasher_printf(&state->hasher, "size %jd", (intmax_t)status->st_size);
    return pb_hasher_add_file(&state->hasher, fd, entry->path);
}

int pb_local_digest(const pb_local *local, const char *memo_dir, pb_digest *digest)
{
    fingerprint print = {.settled = true};
    clock_gettime(CLOCK_REALTIME, &print.now);
    int result = pb_local_walk(local, add_status, &print);
    pb_digest name = pb_hasher_finish(&print.hasher);
    PB_TRY(result);
    PB_AUTO_FREE char *memo = pb_path_join(memo_dir, pb_digest_hex(&name));
    PB_AUTO(pb_buffer) remembered = {0};
    if (pb_file_read(memo, 1 << 20, &remembered) == 0 &&
        pb_digest_parse(remembered.data, digest) == 0)
        return 0;
    PB_AUTO_JSON json_t *first_names = json_object();
    content state = {.first_names = first_names};
    result = pb_local_walk(local, add_content, &state);
    *digest = pb_hasher_finish(&state.hasher);
    PB_TRY(result);
    return print.settled ? pb_file_replace(memo, digest->text, strlen(digest->text)) : 0;
}

int pb_local_check(const pb_local *local, const char *memo_dir, const pb_digest *digest)
{
    pb_digest now;
    PB_TRY(pb_local_digest(local, memo_dir, &now));
    if (!pb_digest_equal(&now, digest))
        return pb_fail("%s changed during the build; run the command again", local->path);
    return 0;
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
