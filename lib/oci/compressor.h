/* Turns tar bytes into a blob and both its digests, in one pass. One caller's thread reads and
 * hashes, while the compressor's own threads compress, hash and write. The bytes do not depend on
 * the number of threads. The caller keeps the output descriptor open until it frees the
 * compressor. */
#pragma once

#include "core/relay.h"
#include "oci/layer.h"

typedef struct pb_compressor pb_compressor;

pb_compressor *pb_compressor_new(int fd, pb_compression compression, int threads);
void pb_compressor_free(pb_compressor *compressor);
PB_DEFINE_CLEANUP(pb_compressor, pb_compressor_free)

/* Also sends the tar to `relay`. Its consumer must have ended before the compressor is freed. */
void pb_compressor_tee(pb_compressor *compressor, pb_relay *relay);
int pb_compressor_write(pb_compressor *compressor, const void *data, size_t size);
/* Reads exactly `size` bytes of a file straight into the stream. */
int pb_compressor_write_file(pb_compressor *compressor, int fd, uint64_t size, const char *name);

/* A file's content as a raw deflate stream within another file, as a zip holds it. */
typedef struct {
    int fd;
    uint64_t offset, size;
    uint32_t crc;
} pb_deflated;

/* Like pb_compressor_write_file, but a gzip blob copies `deflated` as a member of its own instead
 * of compressing the file. The caller guarantees that both have the same content. */
int pb_compressor_splice_file(pb_compressor *compressor, int fd, uint64_t size, const char *name,
                              const pb_deflated *deflated);
int pb_compressor_finish(pb_compressor *compressor, pb_layer *layer);
