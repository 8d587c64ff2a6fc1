#include "store/store.h"

#include "core/integrity_stamp.h"
#include "core/progress.h"

#include <stdatomic.h>

static atomic_bool removed_damaged_blob;

char *pb_store_blob_path(const pb_store *store, const pb_digest *digest)
{
    return pb_path_join(store->blobs, pb_digest_hex(digest));
}

/* A blob that we cannot open may be intact, so it is not removed. */
static int remove_if_readable(const char *path)
{
    PB_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? -1 : unlink(path);
}

bool pb_store_has_blob(const pb_store *store, const pb_digest *digest, int64_t size)
{
    if (!*digest->text)
        return false;
    PB_AUTO_FREE char *path = pb_store_blob_path(store, digest);
    struct stat status;
    pb_store_touch(store, path);
    if (stat(path, &status) < 0)
        return false;
    bool fits = size < 0 || status.st_size == size;
    if ((fits && pb_file_has_stamp(&status)) || pb_file_check(path, digest))
        return fits;
    if (remove_if_readable(path) == 0)
        pb_say("cache: warning: %s was damaged, and is now removed", path);
    return false;
}

static int remove_damaged(const char *path)
{
    if (remove_if_readable(path) < 0 && errno != ENOENT)
        return pb_fail_errno("cannot read %s", path);
    removed_damaged_blob = true;
    return pb_fail("%s was damaged, and is now removed; the next build makes it again", path);
}

bool pb_store_removed_damaged_blob(void)
{
    return atomic_exchange(&removed_damaged_blob, false);
}

int pb_store_check_blob(const pb_store *store, const pb_digest *digest)
{
    PB_AUTO_FREE char *path = pb_store_blob_path(store, digest);
    return pb_file_check(path, digest) ? 0 : remove_damaged(path);
}

int pb_store_check_old_blob(const pb_store *store, const pb_digest *digest)
{
    PB_AUTO_FREE char *path = pb_store_blob_path(store, digest);
    struct statx status;
    bool is_new = statx(AT_FDCWD, path, 0, STATX_BTIME, &status) == 0 &&
                  status.stx_mask & STATX_BTIME &&
                  (status.stx_btime.tv_sec - store->opened.tv_sec
                       ?: status.stx_btime.tv_nsec - store->opened.tv_nsec) > 0;
    return is_new ? 0 : pb_store_check_blob(store, digest);
}

int pb_store_put_bytes(const pb_store *store, const void *data, size_t size, pb_digest *digest)
{
    *digest = pb_digest_of(data, size);
    if (pb_store_has_blob(store, digest, (int64_t)size))
        return 0;
    PB_AUTO(pb_new_blob) blob = {0};
    PB_TRY(pb_new_blob_open(&blob, store));
    PB_TRY(pb_write_all(blob.fd, data, size, blob.path));
    return pb_new_blob_commit(&blob, store, digest);
}

int pb_store_read_blob(const pb_store *store, const pb_digest *digest, pb_buffer *content)
{
    PB_AUTO_FREE char *path = pb_store_blob_path(store, digest);
    PB_TRY(pb_file_read(path, 16 << 20, content));
    pb_digest actual = pb_digest_of(content->data, content->size);
    return pb_digest_equal(&actual, digest) ? 0 : remove_damaged(path);
}

int pb_new_blob_open(pb_new_blob *blob, const pb_store *store)
{
    PB_AUTO_FREE char *path = pb_path_join(store->work.path, "blob-XXXXXX");
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return pb_fail_errno("cannot create a file in %s", store->work.path);
    *blob = (pb_new_blob){fd, PB_STEAL(path)};
    return 0;
}

int pb_new_blob_commit(pb_new_blob *blob, const pb_store *store, const pb_digest *digest)
{
    PB_AUTO_FREE char *path = pb_store_blob_path(store, digest);
    pb_file_stamp(blob->path);
    if (fchmod(blob->fd, 0644) < 0 || fsync(blob->fd) < 0 || rename(blob->path, path) < 0)
        return pb_fail_errno("cannot write %s", path);
    close(blob->fd);
    free(PB_STEAL(blob->path));
    return 0;
}

void pb_new_blob_release(pb_new_blob *blob)
{
    if (!blob->path)
        return;
    unlink(blob->path);
    close(blob->fd);
    free(PB_STEAL(blob->path));
}
