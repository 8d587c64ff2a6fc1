/* Pulls through the mirrors that registries.conf names. The image keeps its name, and so its pin.
 * Whatever is requested by digest is checked against it, whichever server sends it. Threads may
 * call these at once. */
#pragma once

#include "oci/registry.h"

typedef struct {
    const char *tag;   /* of a manifest, or NULL to ask by digest */
    pb_digest *digest; /* set, if there is a tag */
    bool is_manifest;
    const pb_store *store;
} pb_pull;

/* These return 1, with the error set, when the registry does not have it. */
int pb_pull_from(pb_registry *registry, const pb_pull *pull);
/* Tries the image's mirrors, and then its own registry, for which `registry` is the session. */
int pb_pull_through_mirrors(pb_registry *registry, const pb_location *image, const pb_pull *pull);
