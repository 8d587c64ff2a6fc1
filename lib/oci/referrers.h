/* Pushes OCI referrers: documents, such as an SBOM, that a registry keeps beside an image. All
 * arguments are borrowed. */
#pragma once

#include "oci/registry.h"

typedef struct {
    const char *type;
    const char *older_type; /* for a registry that takes only the media types on its list */
    const char *text;
} pb_referrer;

/* `subject` is a manifest or index that both the store and the registry have. `digest` gets that of
 * the referrer's own manifest. */
int pb_referrer_push(pb_registry *registry, const pb_store *store, const pb_digest *subject,
                     const pb_referrer *referrer, pb_digest *digest);
