/* Compresses one chunk of a layer by itself, so that its bytes depend on nothing else. */
#pragma once

#include "oci/layer.h"

/* Part of the image's digest: changing it changes every layer. */
enum { PB_CHUNK_SIZE = 2 << 20, PB_CHUNK_BOUND = PB_CHUNK_SIZE + PB_CHUNK_SIZE / 8 };

/* One thread's working memory. The caller sets `compression`, zeroes the rest, and releases it. */
typedef struct {
    pb_compression compression;
    void *state;
} pb_codec;

/* Returns the size of the output, or 0 on failure. A gzip chunk is a run of deflate blocks that
 * ends on a byte; a zstd chunk is a frame. */
size_t pb_codec_compress(pb_codec *codec, const uint8_t *input, size_t size,
                         uint8_t output[PB_CHUNK_BOUND]);
void pb_codec_release(pb_codec *codec);
