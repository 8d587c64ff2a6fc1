#include "store/store.h"

#include "core/progress.h"

#include "core/user_files.h"
#include <sys/file.h>
#include <sys/xattr.h>
#include <time.h>

/* A new layout gets a new folder beside this one. */
#define LAYOUT "v1"

static char *default_root(void)
{
    if (pb_getenv("PRIMUSBUILD_CACHE_DIR"))
        return pb_copy(getenv("PRIMUSBUILD_CACHE_DIR"));
    if (pb_getenv("XDG_CACHE_HOME"))
        return pb_path_join(getenv("XDG_CACHE_HOME"), "primusbuild");
    return pb_getenv("HOME") ? pb_path_join(getenv("HOME"), ".cache/primusbuild") : NULL;
}

/* Removes the folders that start with `prefix`, and whose file "owner" nobody has locked. */
static void sweep_abandoned(const char *dir, const char *prefix, const char *except)
{
    PB_AUTO_CLOSE int parent = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    PB_AUTO(pb_strings) names = {0};
    pb_directory_list(parent, dir, &names);
    PB_EACH (name, names) {
        if (!pb_after(*name, prefix) || pb_equal(*name, except))
            continue;
        PB_AUTO_FREE char *path = pb_format("%s/%s/owner", dir, *name);
        PB_AUTO_CLOSE int owner = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
        if (owner >= 0 && flock(owner, LOCK_EX | LOCK_NB) == 0)
            pb_tree_remove_at(parent, *name);
    }
}

/* A shared project folder would hand its group and its ACL down to every file of a step. */
static int make_private(const char *dir)
{
    removexattr(dir, "system.posix_acl_default");
    if (chown(dir, -1, getegid()) < 0 || chmod(dir, 0700) < 0)
        return pb_fail_errno("cannot set the group and mode of %s", dir);
    return 0;
}

static int open_work_folder(pb_store *store, const char *dir)
{
    store->guard = pb_path_join(store->locks, "work");
    PB_AUTO_CLOSE int guard = pb_file_lock(store->guard);
    PB_TRY(guard);
    sweep_abandoned(dir, "", NULL);
    PB_TRY(pb_scratch_make(&store->work, dir));
    PB_TRY(make_private(store->work.path));
    PB_AUTO_FREE char *owner = pb_path_join(store->work.path, "owner");
    return store->work_lock = pb_file_lock(owner);
}

static int make_part(const pb_store *store, const char *name, char **path)
{
    *path = pb_format("%s/" LAYOUT "/%s", store->root, name);
    return pb_make_directories(*path);
}

#define KEY_FORMAT_MARKER "keys-2"

bool pb_store_is_from_first_release(const pb_store *store)
{
    PB_AUTO_FREE char *marker = pb_format("%s/" LAYOUT "/" KEY_FORMAT_MARKER, store->root);
    return !pb_file_exists(marker);
}

static int write_marker_if_new(const pb_store *store)
{
    PB_AUTO_FREE char *layout = pb_path_join(store->root, LAYOUT);
    return pb_file_exists(layout) ? 0 : pb_file_put(layout, KEY_FORMAT_MARKER, "");
}

int pb_store_open(pb_store *store, const char *dir, const char *id_mode)
{
    PB_AUTO_FREE char *root = dir ? pb_copy(dir) : default_root();
    if (!root)
        return pb_fail_usage("HOME is not set; name the cache's folder with --cache-dir");
    *store = (pb_store){pb_path_absolute(root), .work_lock = -1};
    clock_gettime(CLOCK_REALTIME, &store->opened);
    PB_AUTO_FREE char *trees = pb_format("trees-%s", id_mode);
    PB_AUTO_FREE char *work = NULL;
    if (pb_user_make_directories(store->root) < 0 || write_marker_if_new(store) < 0 ||
        make_part(store, "blobs", &store->blobs) < 0 ||
        make_part(store, "records", &store->records) < 0 ||
        make_part(store, trees, &store->trees) < 0 || make_part(store, "git", &store->git) < 0 ||
        make_part(store, "memos", &store->memos) < 0 ||
        make_part(store, "locks", &store->locks) < 0 ||
        make_part(store, "logs", &store->logs) < 0 || make_part(store, "work", &work) < 0 ||
        open_work_folder(store, work) < 0)
        return pb_hint("choose a cache folder that you can write with --cache-dir");
    /* Trees hold setuid programs, which other users of the host must not reach. */
    return chmod(store->trees, 0700) < 0
               ? pb_fail_errno("cannot restrict the mode of %s", store->trees)
               : 0;
}

void pb_store_release(pb_store *store)
{
    if (!store->root)
        return;
    pb_scratch_release(&store->work);
    pb_close_descriptor(&store->work_lock);
    char *paths[] = {store->root,  store->blobs, store->records, store->trees, store->git,
                     store->memos, store->locks, store->logs,    store->guard};
    for (size_t i = 0; i < PB_COUNT(paths); i++)
        free(paths[i]);
}

void pb_store_touch(const pb_store *store, const char *path)
{
    PB_AUTO_CLOSE int guard = open(store->guard, O_RDONLY | O_CLOEXEC);
    flock(guard, LOCK_SH);
    utimensat(AT_FDCWD, path, (struct timespec[]){{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_OMIT}},
              0);
}

int pb_store_lock_key(const pb_store *store, const pb_digest *key)
{
    PB_AUTO_FREE char *path = pb_path_join(store->locks, pb_digest_hex(key));
    return pb_file_lock(path);
}

char *pb_store_build_path(const pb_store *store, const char *name)
{
    return pb_format("%s/" LAYOUT "/builds/%s", store->root, name);
}

int pb_store_lock_build_tree(const pb_store *store, const pb_digest *family, const pb_digest *key,
                             char **dir)
{
    PB_AUTO_FREE char *prefix = pb_format("%.16s-", pb_digest_hex(family));
    PB_AUTO_FREE char *name = pb_format("%s%.32s", prefix, pb_digest_hex(key));
    *dir = pb_store_build_path(store, name);
    PB_AUTO_FREE char *builds = pb_path_parent(*dir);
    PB_AUTO_FREE char *owner = pb_path_join(*dir, "owner");
    PB_AUTO_CLOSE int guard = pb_store_lock_key(store, family);
    PB_TRY(guard);
    PB_TRY(pb_make_directories(builds));
    sweep_abandoned(builds, prefix, name);
    PB_TRY(pb_make_directories(*dir));
    PB_TRY(make_private(*dir));
    PB_AUTO_CLOSE int fd = pb_file_open(owner, O_RDWR | O_CREAT);
    PB_TRY(fd);
    if (flock(fd, LOCK_EX | LOCK_NB) == 0)
        return pb_steal_descriptor(&fd);
    /* The lock's holder may remove the folder, so we wait and then start over. */
    pb_close_descriptor(&guard);
    pb_note("waiting for another build, or a `run --step`, to leave its build tree");
    if (flock(fd, LOCK_EX) < 0)
        return pb_fail_errno("cannot lock %s", owner);
    pb_close_descriptor(&fd);
    free(*dir);
    return pb_store_lock_build_tree(store, family, key, dir);
}

char *pb_store_ccache_path(const pb_store *store, const char *component)
{
    return pb_format("%s/" LAYOUT "/ccache/%s", store->root, component);
}

char *pb_store_mount_path(const pb_store *store, const pb_digest *id)
{
    return pb_format("%s/" LAYOUT "/mounts/%s", store->root, pb_digest_hex(id));
}

char *pb_store_own_files_path(const pb_store *store)
{
    return pb_format("%s/" LAYOUT "/own-files.json", store->root);
}
