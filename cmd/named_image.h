/* An image that is named on the command line, and opened outside any build. It owns its pool, store
 * and registry session, and must not be moved once it is open. */
#pragma once

#include "oci/origin.h"
#include "verbs.h"

typedef struct {
    pb_pool *pool;
    pb_store store;
    pb_origin origin;
} pb_named_image;

int pb_named_image_open(pb_named_image *image, const pb_build_options *options, const char *name);
void pb_named_image_release(pb_named_image *image);
