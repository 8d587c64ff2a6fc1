/* The place that a base image comes from. Nothing is fetched before it is asked for. */
#pragma once

#include "oci/manifest.h"
#include "oci/registry.h"

typedef struct {
    pb_location location;
    const pb_store *store;
    bool offline;
    pb_registry *registry; /* for a location in one; the caller makes and frees it */
    _Atomic bool gone;     /* set when it no longer has something that was asked for */
    _Atomic bool fetched;  /* set once a layer has been fetched */
} pb_origin;

/* The digest of the manifest or index that the location names now. */
int pb_origin_resolve(pb_origin *origin, pb_digest *digest);
/* Reads the manifest and config for this platform. */
int pb_origin_load(pb_origin *origin, const pb_digest *digest, pb_image *image);
/* Makes sure that the store has the layer's blob. Threads may call this side by side. */
int pb_origin_fetch_layer(pb_origin *origin, const pb_layer *layer);
