/* The digest of a host's file or folder, and the memos that spare reading it again. */
#include "source/local.h"

#include "core/file.h"
#include "core/json.h"
#include "core/path.h"
#include "source/fast_hash.h"
#include "source/xattr.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/vfs.h>
#include <time.h>

static int add_attributes(pb_hasher *hasher, int fd, const char *path)
{
    PB_AUTO(pb_xattrs) xattrs = {0};
    PB_TRY(pb_xattrs_read(fd, path, &xattrs));
    PB_EACH (xattr, xattrs) {
        pb_hasher_printf(hasher, "attribute %zu %s", xattr->value.size, xattr->name);
        pb_hasher_add(hasher, xattr->value.data, xattr->value.size);
    }
    return 0;
}

/* A walk does not visit its top. */
static int add_attributes_of_top(pb_hasher *hasher, const char *path)
{
    PB_AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? 0 : add_attributes(hasher, fd, path);
}

/* A write through a shared mapping sets the change time only if its page was clean, and on tmpfs
 * never. The kernel grants a read lease only where nobody can write; otherwise a sync cleans the
 * pages. Returns whether every later write will show. */
static bool make_writes_detectable(int fd)
{
    struct statfs system;
    if (fstatfs(fd, &system) < 0 || system.f_type == TMPFS_MAGIC)
        return false;
    /* Breaking a lease sends a signal, and by default one that kills. */
    if (fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETLEASE, F_RDLCK) == 0)
        return fcntl(fd, F_SETLEASE, F_UNLCK) == 0;
    return fdatasync(fd) == 0 || errno == EINVAL || errno == EROFS;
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
        pb_hasher_printf(&state->hasher, "%s/ %o", entry->path, status->st_mode);
        PB_AUTO_CLOSE int fd = pb_entry_open(entry);
        return fd < 0 ? -1 : add_attributes(&state->hasher, fd, entry->path);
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
    bool writes_are_detectable, is_fast;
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
    PB_TRY(add_attributes(&state->hasher, fd, entry->path));
    if (S_ISDIR(status->st_mode))
        return 0;
    state->writes_are_detectable = state->writes_are_detectable && make_writes_detectable(fd);
    bool in_pieces = state->is_fast && status->st_size >= PB_FAST_HASH_FROM;
    pb_hasher_printf(&state->hasher, "%s %jd", in_pieces ? "pieces of" : "size",
                     (intmax_t)status->st_size);
    return in_pieces ? pb_fast_hash_add_file(&state->hasher, fd, status->st_size, entry->path)
                     : pb_hasher_add_file(&state->hasher, fd, entry->path);
}

int pb_files_digest(const pb_file_walk *files, const char *memo_dir, pb_digest *digest)
{
    fingerprint print = {.settled = true};
    clock_gettime(CLOCK_REALTIME, &print.now);
    pb_hasher_printf(&print.hasher, "memo 2%s", files->is_fast ? ", fast" : "");
    int result = add_attributes_of_top(&print.hasher, files->top)
                     ?: files->walk(files->source, add_status, &print);
    pb_digest name = pb_hasher_finish(&print.hasher);
    PB_TRY(result);
    PB_AUTO_FREE char *memo = pb_path_join(memo_dir, pb_digest_hex(&name));
    PB_AUTO(pb_buffer) remembered = {0};
    if (pb_file_read(memo, 1 << 20, &remembered) == 0 &&
        pb_digest_parse(remembered.data, digest) == 0)
        return 0;
    PB_AUTO_JSON json_t *first_names = json_object();
    content state = {.first_names = first_names, print.settled, files->is_fast};
    result = add_attributes_of_top(&state.hasher, files->top)
                 ?: files->walk(files->source, add_content, &state);
    *digest = pb_hasher_finish(&state.hasher);
    PB_TRY(result);
    return state.writes_are_detectable ? pb_file_replace(memo, digest->text, strlen(digest->text))
                                       : 0;
}

static int walk_local(const void *local, pb_visitor *visit, void *context)
{
    return pb_local_walk(local, visit, context);
}

int pb_local_digest(const pb_local *local, const char *memo_dir, pb_digest *digest)
{
    return pb_files_digest(&(pb_file_walk){walk_local, local, local->path, local->is_fast},
                           memo_dir, digest);
}

int pb_local_check(const pb_local *local, const char *memo_dir, const pb_digest *digest)
{
    pb_digest now;
    PB_TRY(pb_local_digest(local, memo_dir, &now));
    if (!pb_digest_equal(&now, digest))
        return pb_fail("%s changed during the build; run the command again", local->path);
    return 0;
}
