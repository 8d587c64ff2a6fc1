/* A large file's content as BLAKE2b hashes of its pieces, made on all cores. It is for keys, which
 * no other tool has to check: SHA-256 is one chain, and slow on a processor without its
 * instructions. */
#pragma once

#include "core/digest.h"

/* A smaller file gains nothing. */
enum { PB_FAST_HASH_FROM = 1 << 20 };

/* Adds those hashes, of the first `size` bytes of the file, to `hasher`. */
int pb_fast_hash_add_file(pb_hasher *hasher, int fd, uint64_t size, const char *name);
