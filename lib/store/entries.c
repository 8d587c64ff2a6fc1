/* Cache entries and unpacked trees, which are named by a key and not by their content. Each has an
 * integrity stamp: a digest of its content, in an extended attribute. One without a stamp is
 * trusted, because not every file system or copy of a cache keeps attributes. */
#include "store/store.h"

#include "core/progress.h"

#include <sys/xattr.h>

#define STAMP_XATTR "user.primusbuild.seal"

#define BROKEN "broken"

enum { RECORD_LIMIT = 64 << 20 };

static int write_stamp(const char *path, const pb_digest *digest)
{
    if (setxattr(path, STAMP_XATTR, digest->text, strlen(digest->text), 0) < 0 && errno != ENOTSUP)
        return pb_fail_errno("cannot write %s", path);
    return 0;
}

json_t *pb_store_get_record(const pb_store *store, const pb_digest *key)
{
    PB_AUTO_FREE char *path = pb_path_join(store->records, pb_digest_hex(key));
    pb_store_touch(store, path);
    /* The stamp and the text are read from one descriptor, as another build may replace the
     * file. */
    PB_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    pb_digest stamp = {""};
    fgetxattr(fd, STAMP_XATTR, stamp.text, sizeof stamp.text - 1);
    PB_AUTO(pb_buffer) text = {0};
    PB_AUTO_JSON json_t *record =
        pb_read_all(fd, path, RECORD_LIMIT, &text) < 0 ? NULL : pb_json_parse(&text, path);
    pb_digest actual = record && *stamp.text ? pb_json_digest(record) : stamp;
    if (record && pb_digest_equal(&actual, &stamp))
        return PB_STEAL(record);
    pb_say("cache: warning: %s was damaged, and is now removed", path);
    pb_error_clear();
    unlink(path);
    return NULL;
}

int pb_store_put_record(const pb_store *store, const pb_digest *key, const json_t *record)
{
    PB_AUTO_FREE char *path = pb_path_join(store->records, pb_digest_hex(key));
    PB_AUTO_FREE char *text = pb_json_pretty(record);
    pb_digest stamp = pb_json_digest(record);
    PB_AUTO(pb_staged_file) file = {0};
    PB_TRY(pb_staged_file_open(&file, path));
    PB_TRY(pb_write_all(file.fd, text, strlen(text), path));
    PB_TRY(write_stamp(file.partial, &stamp));
    return pb_staged_file_commit_unsynced(&file); /* the stamp reveals truncation by a crash */
}

char *pb_store_tree_path(const pb_store *store, const pb_digest *id)
{
    return pb_path_join(store->trees, pb_digest_hex(id));
}

static pb_digest read_stamp(const char *path)
{
    pb_digest stamp = {""};
    getxattr(path, STAMP_XATTR, stamp.text, sizeof stamp.text - 1);
    return stamp;
}

bool pb_store_has_tree(const pb_store *store, const pb_digest *id)
{
    PB_AUTO_FREE char *path = pb_store_tree_path(store, id);
    pb_store_touch(store, path);
    return pb_is_directory(path) && !pb_equal(read_stamp(path).text, BROKEN);
}

static int hash_entry(const pb_entry *entry, void *hasher)
{
    const struct stat *status = &entry->status;
    bool is_file = S_ISREG(status->st_mode) || S_ISLNK(status->st_mode);
    const int64_t facts[] = {status->st_mode, is_file ? status->st_size : 0,
                             is_file ? status->st_mtime : 0};
    pb_hasher_add(hasher, entry->path, strlen(entry->path) + 1);
    pb_hasher_add(hasher, facts, sizeof facts);
    return 0;
}

/* Trees are not synced, so the digest covers the sizes, which reveal truncation by a crash. */
static int hash_tree(const char *dir, pb_digest *digest)
{
    pb_hasher hasher = {0};
    int result = pb_tree_walk(dir, hash_entry, NULL, &hasher);
    *digest = pb_hasher_finish(&hasher);
    return result;
}

bool pb_store_has_intact_tree(const pb_store *store, const pb_digest *id)
{
    PB_AUTO_FREE char *path = pb_store_tree_path(store, id);
    if (!pb_store_has_tree(store, id))
        return false;
    pb_digest stamp = read_stamp(path), actual;
    /* If the tree cannot be read, the step will fail too, and with a better message. */
    if (!*stamp.text || hash_tree(path, &actual) < 0 || pb_digest_equal(&actual, &stamp))
        return pb_error_clear(), true;
    pb_say("cache: warning: %s was damaged, and is made anew", path);
    write_stamp(path, &(pb_digest){BROKEN});
    return false;
}

/* Other builds may have the damaged tree mounted, and may use its path. So it is atomically
 * exchanged with the new tree, and left for `cache gc` to remove. */
static int replace_tree(const pb_store *store, const char *dir, const char *path)
{
    PB_AUTO(pb_scratch) beside = {0};
    PB_TRY(pb_scratch_make(&beside, store->trees));
    if (rename(dir, beside.path) < 0 ||
        renameat2(AT_FDCWD, beside.path, AT_FDCWD, path, RENAME_EXCHANGE) < 0)
        return pb_fail_errno("cannot replace %s; remove it", path);
    free(PB_STEAL(beside.path));
    return 0;
}

int pb_store_put_tree(const pb_store *store, const pb_digest *id, const char *dir)
{
    PB_AUTO_FREE char *path = pb_store_tree_path(store, id);
    pb_digest stamp;
    if (pb_store_has_tree(store, id))
        return 0;
    PB_TRY(hash_tree(dir, &stamp) ?: write_stamp(dir, &stamp));
    if (pb_equal(read_stamp(path).text, BROKEN))
        return replace_tree(store, dir, path);
    if (rename(dir, path) < 0 && errno != ENOTEMPTY && errno != EEXIST)
        return pb_fail_errno("cannot move %s into the cache", dir);
    return 0;
}
