/* Disk usage and garbage collection, for `cache du` and `cache gc`. An entry's ctime is the time of
 * its last use. Both are safe while builds are running. */
#pragma once

#include "store/store.h"

/* Returns a new object with {"entries", "bytes"} for each part of the cache, and for "total". */
json_t *pb_store_usage(const pb_store *store);

typedef struct {
    int64_t most_bytes, most_seconds; /* -1: no limit */
    bool dry;
    size_t removed; /* this and the next two are results */
    int64_t freed, left;
} pb_gc;

/* Removes the least recently used entries, but none that a running build may have used. */
int pb_store_gc(const pb_store *store, pb_gc *collection);
