/* Writes a finished image. An output appears whole or not at all. */
#pragma once

#include "oci/origin.h"

typedef struct {
    const char *name;
    const char *manifest; /* its exact bytes */
    pb_digest digest;
    pb_layer config;  /* only digest and size are set */
    pb_layers layers; /* in the store, or else at `base` */
    size_t base_layer_count;
    pb_origin *base;
    const pb_store *store;
    bool skip_tls_check;
} pb_finished_image;

/* Finds what can be known to fail before a long build. */
int pb_output_check(const pb_location *output);
int pb_output_write(const pb_location *output, const pb_finished_image *image);
