/* `cache du` and `cache gc`. An entry's change time is when it was last used. */
#pragma once

#include "store/store.h"

/* A new object of {"entries", "bytes"} for each part of the cache, and for "total". */
json_t *pb_store_usage(const pb_store *store);

typedef struct {
    int64_t most_bytes, most_seconds; /* -1: no limit */
    bool dry;
    size_t removed; /* these are results */
    int64_t freed, left;
} pb_collection;

/* Removes what was used longest ago, but nothing that a running build may have used. */
int pb_store_collect(const pb_store *store, pb_collection *collection);
