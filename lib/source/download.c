#include "source/download.h"

#include "core/file.h"
#include "core/integrity_stamp.h"
#include "core/progress.h"
#include "source/url.h"

typedef struct {
    int fd;
    const char *path;
    pb_hasher hasher;
    uint64_t size;
    bool resuming; /* until the first bytes of an answer show whether the range was honoured */
    bool is_spliced, is_last_try;
} partial_file;

static void partial_file_release(partial_file *file)
{
    pb_hasher_release(&file->hasher);
    pb_close_descriptor(&file->fd);
}

static int start_over(partial_file *file)
{
    pb_hasher_release(&file->hasher);
    file->size = 0;
    if (ftruncate(file->fd, 0) < 0 || lseek(file->fd, 0, SEEK_SET) < 0)
        return pb_fail_errno("cannot write %s", file->path);
    return 0;
}

static int append(void *context, long status, const void *data, size_t size)
{
    partial_file *file = context;
    if (file->resuming && status == 200)
        PB_TRY(start_over(file));
    file->is_spliced |= file->resuming && status != 200;
    file->resuming = false;
    PB_TRY(pb_write_all(file->fd, data, size, file->path));
    pb_hasher_add(&file->hasher, data, size);
    pb_file_start_writeback(file->fd, file->size, size);
    file->size += size;
    pb_progress_advance(size);
    return 0;
}

static int transfer(pb_download *download, partial_file *file)
{
    PB_AUTO(pb_http_response) response = {0};
    uint64_t furthest = file->size;
    for (int tries = 0;;) {
        pb_http_request request = {.url = download->url, .range_from = file->size};
        request.sink = append;
        request.sink_context = file;
        file->resuming = file->size > 0;
        int result = download->send ? download->send(download->context, &request, &response)
                                    : pb_http_send(&request, &response);
        if (result == 0 && response.status / 100 == 2)
            return 0;
        if (response.status == 416 && file->size) {
            PB_TRY(start_over(file));
            continue;
        }
        if (file->size > furthest) {
            furthest = file->size;
            tries = 0;
        }
        if (pb_http_should_retry(&response, &tries))
            continue;
        if (result == 0)
            pb_http_refused(download->url, &response);
        return response.status == 404 || response.status == 410 ? pb_error_set_kind(PB_ERROR_GONE)
                                                                : -1;
    }
}

static int keep(const pb_download *download, const partial_file *file, const pb_digest *digest)
{
    PB_AUTO_FREE char *path = pb_path_join(download->dir, pb_digest_hex(digest));
    pb_file_stamp(file->path);
    if (fsync(file->fd) == 0 && rename(file->path, path) == 0)
        return 0;
    (void)pb_fail_errno("cannot write %s", path);
    unlink(file->path); /* after a failed sync, what is read back may not be on the disk */
    return -1;
}

static int transfer_and_check(pb_download *download, partial_file *file, pb_digest *digest)
{
    pb_digest so_far = pb_hasher_peek(&file->hasher);
    if (file->size && pb_digest_equal(&so_far, digest))
        return 0;
    PB_TRY(transfer(download, file));
    pb_digest actual = pb_hasher_finish(&file->hasher);
    if (!*digest->text || pb_digest_equal(&actual, digest)) {
        *digest = actual;
        return 0;
    }
    if (file->is_spliced && !file->is_last_try) {
        file->is_last_try = true;
        return start_over(file) ?: transfer_and_check(download, file, digest);
    }
    if (download->keeps_other)
        download->other = actual;
    PB_TRY(download->keeps_other ? keep(download, file, &actual) : start_over(file));
    PB_AUTO_FREE char *url = pb_url_redact(download->url);
    (void)pb_fail("%s has the wrong checksum\n  expected %s\n  received %s", url, digest->text,
                  actual.text);
    return pb_error_set_kind(PB_ERROR_GONE);
}

static bool present(const pb_download *download, const pb_digest *digest)
{
    PB_AUTO_FREE char *path = pb_path_join(download->dir, pb_digest_hex(digest));
    return *digest->text && pb_file_exists(path);
}

char *pb_download_partial(const char *dir, const pb_digest *digest)
{
    return pb_format("%s/.%s.partial", dir, pb_digest_hex(digest));
}

int pb_download_run(pb_download *download, pb_digest *digest)
{
    if (present(download, digest))
        return 0;
    pb_digest name = *digest->text ? *digest : pb_digest_of_text(download->url);
    PB_AUTO_FREE char *partial = pb_download_partial(download->dir, &name);
    PB_AUTO(partial_file) file = {pb_file_lock(partial), partial};
    PB_TRY(file.fd);
    if (present(download, digest)) {
        unlink(partial);
        return 0;
    }
    /* An earlier run's bytes are reused only if a checksum will check them. */
    PB_TRY(*digest->text ? pb_hasher_add_file(&file.hasher, file.fd, partial) : start_over(&file));
    file.size = lseek(file.fd, 0, SEEK_CUR);
    if (transfer_and_check(download, &file, digest) < 0) {
        if (!file.size)
            unlink(partial);
        return -1;
    }
    return keep(download, &file, digest);
}
