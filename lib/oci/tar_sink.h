/* Reads the entries of a tar on a thread of its own, while the caller produces its bytes. The sink
 * must stay in place until pb_tar_sink_finish has returned. */
#pragma once

#include "core/relay.h"
#include "core/threads.h"
#include "source/unpack.h"

typedef int pb_entries_reader(pb_archive *archive, void *context);

typedef struct {
    pb_relay relay; /* the caller lends the bytes to it */
    pb_helper helper;
    pb_entries_reader *read_entries;
    void *context;
    uint64_t size, skipped_to;
} pb_tar_sink;

int pb_tar_sink_start(pb_tar_sink *sink, pb_entries_reader *read_entries, void *context);
/* Ends the input, and returns the reader's result. The lent blocks are free after this. */
int pb_tar_sink_finish(pb_tar_sink *sink);

/* A reader that unpacks a layer into the folder `dir`. */
int pb_unpack_layer_entries(pb_archive *archive, void *dir);
