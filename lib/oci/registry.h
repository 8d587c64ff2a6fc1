/* Pulls and pushes manifests and blobs, over a session from registry_session.h. Threads may call
 * these at once. The caller frees an upload's URL. */
#pragma once

#include "oci/registry_session.h"
#include "store/store.h"

/* Puts the manifest or index that `reference`, a tag or a digest, names into the store. These two
 * return 1, with the error set, when the registry does not have it. */
int pb_registry_pull_manifest(pb_registry *registry, const char *reference, const pb_store *store,
                              pb_digest *digest);
int pb_registry_pull_blob(pb_registry *registry, const pb_digest *digest, const pb_store *store);

/* Returns 1, 0 or -1. */
int pb_registry_has_blob(pb_registry *registry, const pb_digest *digest);
/* Leaves `upload` NULL if the repository has the blob, or could mount it from `mount_from` (which
 * may be NULL). Otherwise sets it to the URL for pb_registry_upload_blob. */
int pb_registry_begin_upload(pb_registry *registry, const pb_digest *digest, const char *mount_from,
                             char **upload);
int pb_registry_upload_blob(pb_registry *registry, const char *upload, const pb_digest *digest,
                            const pb_store *store);
/* Makes one attempt to upload what the request's source gives. `digest` is read once the source has
 * ended; if it is empty, the upload is cancelled. */
int pb_registry_stream_blob(pb_registry *registry, pb_http_request *source,
                            const pb_digest *digest);

bool pb_registry_has_manifest(pb_registry *registry, const char *tag, const pb_digest *digest);
/* The error is PB_ERROR_REFUSED if the registry takes no manifest of this form. */
int pb_registry_push_manifest(pb_registry *registry, const char *tag, const char *type,
                              const char *manifest);
