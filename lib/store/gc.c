#include "store/gc.h"

#include <math.h>
#include <sys/file.h>
#include <time.h>

typedef struct {
    char *path;
    const char *part;
    int64_t bytes;
    double used;
    bool is_touched_on_use; /* otherwise its newest file tells when it was used */
} entry;

typedef PB_LIST(entry) entries;

static void entries_release(entries *list)
{
    PB_EACH (one, *list)
        free(one->path);
    free(list->items);
}

static double changed_at(const struct stat *status)
{
    return (double)status->st_ctim.tv_sec + (double)status->st_ctim.tv_nsec * 1e-9;
}

static int add_file_size(const pb_entry *file, void *context)
{
    entry *total = context;
    total->bytes += file->status.st_blocks * 512;
    if (!total->is_touched_on_use)
        total->used = PB_MAX(total->used, changed_at(&file->status));
    return 0;
}

static pb_strings names_in(const char *dir)
{
    PB_AUTO_CLOSE int fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    pb_strings names = {0};
    pb_directory_list(fd, dir, &names);
    return names;
}

/* Running builds change the cache meanwhile, so whatever cannot be read is skipped. */
static entries list_entries(const pb_store *store)
{
    static const char *const parts[] = {"blobs",  "trees-full", "trees-single", "records", "logs",
                                        "mounts", "git",        "ccache",       "builds",  "memos"};
    enum { PARTS_TOUCHED_ON_USE = 6 };
    PB_AUTO_FREE char *top = pb_path_parent(store->blobs);
    entries list = {0};
    for (size_t i = 0; i < PB_COUNT(parts); i++) {
        PB_AUTO_FREE char *dir = pb_path_join(top, parts[i]);
        PB_AUTO(pb_strings) names = names_in(dir);
        PB_EACH (name, names) {
            PB_AUTO_FREE char *path = pb_path_join(dir, *name);
            struct stat status;
            if (lstat(path, &status) < 0)
                continue;
            entry one = {NULL, pb_after(parts[i], "trees") ? "trees" : parts[i],
                         status.st_blocks * 512, changed_at(&status),
                         i < PARTS_TOUCHED_ON_USE && (i || pb_only(*name, PB_HEX))};
            if (S_ISDIR(status.st_mode))
                pb_tree_walk(path, add_file_size, NULL, &one);
            one.path = PB_STEAL(path);
            PB_PUSH(list, one);
        }
    }
    pb_error_clear();
    return list;
}

static void count(json_t *usage, const char *part, json_int_t number, json_int_t bytes)
{
    json_t *old = json_object_get(usage, part);
    json_object_set_new(usage, part,
                        json_pack("{s:I, s:I}", "entries",
                                  number + json_integer_value(json_object_get(old, "entries")),
                                  "bytes",
                                  bytes + json_integer_value(json_object_get(old, "bytes"))));
}

json_t *pb_store_usage(const pb_store *store)
{
    PB_AUTO(entries) list = list_entries(store);
    json_t *usage = json_object();
    json_int_t total = 0;
    PB_EACH (one, list) {
        count(usage, one->part, 1, one->bytes);
        total += one->bytes;
    }
    count(usage, "total", (json_int_t)list.count, total);
    return usage;
}

/* Returns the start time of the oldest other process that has the cache open, or infinity. */
static double oldest_process_start(const pb_store *store)
{
    PB_AUTO_FREE char *dir = pb_path_parent(store->work.path);
    PB_AUTO(pb_strings) names = names_in(dir);
    double first = INFINITY;
    PB_EACH (name, names) {
        PB_AUTO_FREE char *path = pb_format("%s/%s/owner", dir, *name);
        PB_AUTO_CLOSE int owner = open(path, O_RDONLY | O_CLOEXEC);
        struct stat status;
        if (owner >= 0 && !pb_equal(*name, pb_path_name(store->work.path)) &&
            flock(owner, LOCK_SH | LOCK_NB) < 0 && fstat(owner, &status) == 0)
            first = PB_MIN(first, changed_at(&status));
    }
    return first;
}

static int compare_use(const void *a, const void *b)
{
    double first = ((const entry *)a)->used, second = ((const entry *)b)->used;
    return (first > second) - (first < second);
}

/* Takes the lock that a build holds while it works on `path`, if there is one. Returns false if a
 * build has it. */
static bool try_lock(const char *path, int *fd)
{
    PB_AUTO_FREE char *owner = pb_path_join(path, "owner");
    PB_AUTO_FREE char *beside = pb_format("%s.lock", path);
    const char *lock = !pb_is_directory(path) ? path : pb_file_exists(owner) ? owner : beside;
    *fd = open(lock, O_RDWR | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    return *fd < 0 || flock(*fd, LOCK_EX | LOCK_NB) == 0;
}

/* Each step and layer leaves an empty lock file behind. */
static void remove_free_locks(const pb_store *store)
{
    PB_AUTO(pb_strings) names = names_in(store->locks);
    PB_EACH (name, names) {
        PB_AUTO_FREE char *path = pb_path_join(store->locks, *name);
        PB_AUTO_CLOSE int fd = -1;
        struct stat locked, current;
        if (pb_only(*name, PB_HEX) && try_lock(path, &fd) && fstat(fd, &locked) == 0 &&
            stat(path, &current) == 0 && current.st_ino == locked.st_ino)
            unlink(path);
    }
}

/* Entries move into our work folder, so none is ever seen half removed. */
int pb_store_gc(const pb_store *store, pb_gc *self)
{
    PB_AUTO(entries) list = list_entries(store);
    if (list.count)
        qsort(list.items, list.count, sizeof *list.items, compare_use);
    PB_EACH (one, list)
        self->left += one->bytes;
    PB_AUTO_CLOSE int guard = pb_file_lock(store->guard);
    PB_TRY(guard);
    double busy_since = oldest_process_start(store), now = (double)time(NULL) + 1;
    PB_EACH (one, list) {
        struct stat status;
        bool is_due = self->most_bytes == 0 ||
                      (self->most_bytes > 0 && self->left > self->most_bytes) ||
                      (self->most_seconds >= 0 && now - one->used > (double)self->most_seconds);
        if (!is_due || lstat(one->path, &status) < 0)
            continue;
        PB_AUTO_CLOSE int lock = -1;
        if (busy_since <= PB_MAX(one->used, changed_at(&status)) ||
            (!one->is_touched_on_use && !try_lock(one->path, &lock)))
            continue;
        PB_AUTO_FREE char *trash = pb_format("%s/%zu", store->work.path, self->removed++);
        if (!self->dry && rename(one->path, trash) < 0)
            return pb_fail_errno("cannot remove %s", one->path);
        self->left -= one->bytes;
        self->freed += one->bytes;
    }
    if (!self->dry)
        remove_free_locks(store);
    return 0;
}
