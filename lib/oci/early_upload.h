/* Uploads a large layer while it is being packed. Nothing relies on it: the ordinary push finds the
 * blob there, or sends it. */
#pragma once

#include "oci/location.h"

/* A smaller blob waits for its digest, by which the registry may turn out to have it. */
enum { PB_EARLY_UPLOAD_SIZE = 32 << 20 };

typedef struct pb_early_upload pb_early_upload;

/* Follows the file at `path`. NULL if it cannot. */
pb_early_upload *pb_early_upload_start(const pb_location *output, bool skip_tls_check,
                                       const char *path);
/* The file is whole. With no digest, the upload is given up. Only the first call counts. */
void pb_early_upload_conclude(pb_early_upload *upload, const pb_digest *digest);
/* Waits for its end. */
void pb_early_upload_free(pb_early_upload *upload);
