/* Reads, unpacks and recompresses a layer's blob in the store, whatever its compression. Threads
 * may call these at once. A pb_entries_reader runs on a thread of its own. */
#pragma once

#include "oci/origin.h"
#include "oci/tar_sink.h"

/* These check the tar against the layer's diff_id, and drop a blob that is damaged. */
int pb_layer_read(const pb_store *store, const pb_layer *layer, pb_entries_reader *read_entries,
                  void *context);
/* Does nothing if the store has the tree. A missing blob is unpacked as it comes from `origin`,
 * which may be NULL. `step` names the work in the progress view. */
int pb_layer_unpack_into_store(const pb_store *store, const pb_layer *layer, pb_origin *origin,
                               const char *step);
int pb_layer_recompress(const pb_store *store, const pb_layer *layer, pb_compression compression,
                        pb_layer *result);

/* Fills in the rest of `layer` from the blob that its digest names, which must be a tar. Any
 * compression that an image cannot have counts as none. */
int pb_layer_examine(const pb_store *store, pb_layer *layer);
