/* Splits one of our layers between its files, for --max-layer-size. */
#pragma once

#include "oci/manifest.h"
#include "store/store.h"

/* Stores layers of at most `limit` bytes that together unpack to the same tree, and adds them to
 * `parts`, which the caller owns. */
int pb_layer_split(const pb_store *store, const pb_layer *layer, int64_t limit, pb_layers *parts);
