/* The layout of Clang's offload bundles. A pb_bundle owns its list of entries, and points into the
 * bytes that it was read from. */
#pragma once

#include "gpu/container.h"

/* The entry table of a compressed bundle must lie within this many bytes of its start. */
enum { PB_BUNDLE_TABLE_LIMIT = 32 << 10, PB_BUNDLE_ZLIB = 0, PB_BUNDLE_ZSTD = 1 };

typedef struct {
    char target[64]; /* such as gfx942:xnack-; empty for a host */
    uint64_t offset, size;
    pb_bytes row; /* in the table */
} pb_bundle_entry;

typedef struct {
    PB_LIST(pb_bundle_entry) entries;
    uint64_t size; /* of the bundle as it lies in its file */
    /* The rest is set only for a compressed bundle, whose entries are those of the one inside. */
    uint64_t version, method, plain_size;
    pb_bytes packed;
    uint8_t start[PB_BUNDLE_TABLE_LIMIT];
} pb_bundle;

/* Reads the bundle at the start of `bytes`. */
int pb_bundle_read(pb_bytes bytes, pb_bundle *bundle);
void pb_bundle_release(pb_bundle *bundle);
