/* Packs files into a layer in the store. One thread uses a writer, and frees it; that discards a
 * layer that was not finished. The store must outlive the writer. */
#pragma once

#include "oci/compressor.h"
#include "store/store.h"

typedef struct pb_layer_writer pb_layer_writer;

/* Every entry gets `time`. */
int pb_layer_writer_open(pb_layer_writer **writer, const pb_store *store,
                         pb_compression compression, time_t time);
/* From now on each entry has the time in its status. */
void pb_layer_writer_keep_times(pb_layer_writer *writer);
/* Also unpacks the layer into `dir` as it is written, which spares reading it back. */
int pb_layer_writer_unpack_too(pb_layer_writer *writer, char *dir);
/* Returns the already compressed content of the file at `path`, or NULL. */
typedef const pb_deflated *pb_deflated_finder(const char *path, void *context);
void pb_layer_writer_splice(pb_layer_writer *writer, pb_deflated_finder *find, void *context);
/* The path of the blob, which grows until the layer is finished. */
const char *pb_layer_writer_path(const pb_layer_writer *writer);
void pb_layer_writer_free(pb_layer_writer *writer);
PB_DEFINE_CLEANUP(pb_layer_writer, pb_layer_writer_free)

/* Adds the file at `parent` and `name` under `path`, with the mode and owner in `status`. A folder
 * needs no `name`. */
int pb_layer_writer_add(pb_layer_writer *writer, const pb_entry *entry);

/* May change the entry, such as its owner, before it is written. */
typedef int pb_entry_adjuster(pb_entry *entry, void *context);

/* Adds an overlay's upper folder, which must have no opaque folders left. Whiteouts come before
 * their siblings. */
int pb_layer_writer_add_tree(pb_layer_writer *writer, const char *dir, pb_entry_adjuster *adjust,
                             void *context);
int pb_layer_writer_finish(pb_layer_writer *writer, pb_layer *layer);
