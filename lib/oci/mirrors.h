/* Pulls that go where registries.conf sends them. The image keeps its name, and so its pin, and
 * whatever is asked for by digest is checked against that, whoever sends it. */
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
/* Tries the image's mirrors, and then its own place, for which `registry` is the session. */
int pb_pull_through_mirrors(pb_registry *registry, const pb_location *image, const pb_pull *pull);
