/* An origin: the registry, layout or archive from which a base or a shared cache's step comes.
 * Nothing is fetched before it is needed. An origin borrows its store and strings, and its creator
 * frees its registry session. */
#pragma once

#include "oci/manifest.h"
#include "oci/registry.h"

typedef struct {
    pb_location location;
    const pb_store *store;
    bool offline;
    pb_registry *registry;       /* for a location in one; the caller frees it */
    _Atomic bool gone;           /* set when it no longer has something that was asked for */
    _Atomic bool fetched;        /* set once a layer has been fetched */
    _Atomic bool failed;         /* set when a layer could not be fetched */
    const char *step;            /* whose layers it holds; NULL for the base */
    pb_wait_budget *wait_budget; /* for a cache; else NULL */
    pb_digest manifest;          /* of the image that was loaded */
    /* If NULL, an index gives the host's image, and a lone image may be for any platform. */
    const pb_platform *platform;
} pb_origin;

/* Sets and returns `origin->registry`, which is NULL unless the location is a registry. No request
 * is sent yet. */
pb_registry *pb_origin_connect(pb_origin *origin, bool skip_tls_check);
/* For a registry or a layout. Returns 1 if it has no image of the location's tag. */
int pb_origin_find_tag(pb_origin *origin, pb_digest *digest);

/* The digest of the manifest or index that the location names now. */
int pb_origin_resolve(pb_origin *origin, pb_digest *digest);
/* Reads the manifest and config for its platform. */
int pb_origin_load(pb_origin *origin, const pb_digest *digest, pb_image *image);
/* Gives the first `count` layers of `manifest` the annotations that they have in the loaded image,
 * by which eStargz and zstd:chunked layers are pulled lazily. */
int pb_origin_annotate_layers(pb_origin *origin, size_t count, json_t *manifest);
/* Makes sure that the store has the layer's blob. Threads may call this side by side. */
int pb_origin_fetch_layer(pb_origin *origin, const pb_layer *layer);
