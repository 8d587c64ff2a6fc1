/* Cuts one of our layers between its files. */
#pragma once

#include "oci/manifest.h"
#include "store/store.h"

/* Adds layers that together unpack to the same tree, and of which none has more than `limit` bytes.
 */
int pb_layer_split(const pb_store *store, const pb_layer *layer, int64_t limit, pb_layers *parts);
