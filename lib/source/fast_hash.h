/* Hashes a large file in pieces with BLAKE2b, on all cores. It is only for keys, which no other
 * tool has to check: SHA-256 is serial, and slow on a CPU without SHA instructions. */
#pragma once

#include "core/digest.h"

/* A smaller file gains nothing. */
enum { PB_FAST_HASH_FROM = 1 << 20 };

/* Adds those hashes, of the first `size` bytes of the file, to `hasher`. */
int pb_fast_hash_add_file(pb_hasher *hasher, int fd, uint64_t size, const char *name);
