/* Uploads a large layer, on a thread of its own, while the layer is being packed. This only saves
 * time: the ordinary push finds the blob in the registry, or else sends it. `output` must outlive
 * the upload. */
#pragma once

#include "oci/location.h"

/* A smaller blob is not sent early, since its digest may show that the registry has it. */
enum { PB_EARLY_UPLOAD_SIZE = 32 << 20 };

typedef struct pb_early_upload pb_early_upload;

/* Starts to send the file at `path` as it grows. Returns NULL if it cannot. */
pb_early_upload *pb_early_upload_start(const pb_location *output, bool skip_tls_check,
                                       const char *path);
/* Says that the file is complete. A NULL digest cancels the upload. Only the first call counts. */
void pb_early_upload_finish(pb_early_upload *upload, const pb_digest *digest);
/* Waits for the upload to end, and cancels it if it was not finished. */
void pb_early_upload_free(pb_early_upload *upload);
