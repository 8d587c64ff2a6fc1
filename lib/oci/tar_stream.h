/* Reads the tar inside a blob, whatever its compression, while another thread hashes it. The stream
 * owns its buffers and its descriptor, and must stay in place until it is released. */
#pragma once

#include "core/relay.h"
#include "core/threads.h"
#include "oci/layer.h"
#include "source/unpack.h"

#include <stdatomic.h>
#include <zstd.h>

/* The caller sets the first two, and zeroes the rest. */
typedef struct {
    int fd;                     /* which the stream owns */
    const atomic_bool *growing; /* while true, reads wait at the end of the file */

    pb_compression compression;
    struct inflate_state *gzip;
    ZSTD_DStream *zstd;
    pb_archive *other;
    ZSTD_inBuffer input;
    uint8_t *output, *earlier_output;
    bool between_frames, damaged;
    pb_hasher hasher;
    pb_relay to_hasher;
    pb_helper hashing;
} pb_tar_stream;

int pb_tar_stream_start(pb_tar_stream *stream);
void pb_tar_stream_release(pb_tar_stream *stream);
/* Returns the next block's size, or 0 at the end or at damage. A block stays valid until the second
 * read after it. */
size_t pb_tar_stream_read(pb_tar_stream *stream, const void **data);
/* Reads to the end, and compares with `diff_id` or fills it in. False if the blob is damaged. */
bool pb_tar_stream_finish(pb_tar_stream *stream, pb_digest *diff_id);
