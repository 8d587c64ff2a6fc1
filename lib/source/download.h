/* Downloads that resume, and land in a folder under their SHA-256. */
#pragma once

#include "core/digest.h"
#include "source/http.h"

typedef struct {
    const char *url;
    const char *dir;
    /* Sends one request; NULL for pb_http_send. */
    int (*send)(void *context, pb_http_request *request, pb_http_response *response);
    void *context;
    /* Other bytes than those expected are kept, and `other` is set to their digest. It fails still.
     */
    bool keeps_other;
    pb_digest other;
} pb_download;

/* `digest` is what to expect, or empty to learn it. Returns at once if the folder has the file.
 * The error is PB_ERROR_GONE if the server lacks the file, or has other bytes. */
int pb_download_run(pb_download *download, pb_digest *digest);
/* The file that grows meanwhile. */
char *pb_download_partial(const char *dir, const pb_digest *digest);
