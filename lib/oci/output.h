/* Writes a finished image to a registry, a layout or an archive. An output appears completely or
 * not at all. A pb_finished_image borrows all that it points to. */
#pragma once

#include "oci/origin.h"

typedef struct {
    pb_digest digest;
    pb_origin *origin;
} pb_remote_blob;

typedef struct pb_finished_image pb_finished_image;

/* It can also be an index of images, which has `parts` in place of a config and layers. */
struct pb_finished_image {
    const char *name;
    const char *manifest; /* its exact bytes */
    pb_digest digest;
    pb_layer config;  /* only digest and size are set */
    pb_layers layers; /* in the store, or else `elsewhere` or at `base` */
    size_t base_layer_count;
    PB_LIST(pb_remote_blob) elsewhere;
    pb_origin *base;
    const pb_store *store;
    bool skip_tls_check;
    bool repairs;                /* check blobs that the output has already */
    pb_wait_budget *wait_budget; /* only for an output that is a cache */
    const char *cpu, *variant;   /* as its config has them */
    PB_LIST(pb_finished_image) parts;
};

/* Stores the config and the manifest, and fills in their digests. The pool owns `manifest`. */
int pb_finished_image_finalize(pb_finished_image *image, const json_t *config, pb_pool *pool);
/* Makes the index of several finalized images, which it borrows. */
int pb_finished_index_finalize(pb_finished_image *index, pb_finished_image *parts, size_t count,
                               pb_pool *pool);
/* Fails early, before a long build, if the output is known to be unusable. */
int pb_output_check(const pb_location *output);
int pb_output_write(const pb_location *output, const pb_finished_image *image);
/* Pushes only the layers, of an image that is not finalized yet. */
int pb_output_send_layers(const pb_location *registry, const pb_finished_image *image);
