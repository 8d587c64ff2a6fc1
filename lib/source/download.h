/* Resumable downloads into a folder, where each file is named by its SHA-256. A lock lets threads
 * and processes download the same file at once. A pb_download borrows all that it points to. */
#pragma once

#include "core/digest.h"
#include "source/http.h"

typedef struct {
    const char *url;
    const char *dir;
    /* Sends one request; NULL for pb_http_send. */
    int (*send)(void *context, pb_http_request *request, pb_http_response *response);
    void *context;
    /* If set, a file with the wrong checksum is kept and `other` gets its digest. The call still
     * fails. */
    bool keeps_other;
    pb_digest other;
} pb_download;

/* `digest` is what to expect, or empty to learn it. Returns at once if the folder has the file.
 * The error is PB_ERROR_GONE if the server lacks the file, or has other bytes. */
int pb_download_run(pb_download *download, pb_digest *digest);
/* Returns the path, which the caller frees, of the file that grows during the download. */
char *pb_download_partial(const char *dir, const pb_digest *digest);
