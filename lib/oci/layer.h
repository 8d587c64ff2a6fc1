/* What a manifest and a config say about one layer. A pb_layer is a plain value. */
#pragma once

#include "core/digest.h"

typedef enum { PB_UNCOMPRESSED, PB_GZIP, PB_ZSTD } pb_compression;

typedef struct {
    pb_digest diff_id; /* of the tar */
    pb_digest digest;  /* of the stored bytes */
    int64_t size;
    pb_compression compression;
} pb_layer;

static inline const char *pb_compression_name(pb_compression compression)
{
    return compression == PB_GZIP ? "gzip" : compression == PB_ZSTD ? "zstd" : "none";
}
