/* SHA-256 digests, spelled "sha256:HEX". A pb_digest is a plain value that needs no release; empty
 * text means that there is none. */
#pragma once

#include "core/text.h"

typedef struct {
    char text[72];
} pb_digest;

static inline const char *pb_digest_hex(const pb_digest *digest)
{
    return digest->text + strlen("sha256:");
}

static inline bool pb_digest_equal(const pb_digest *a, const pb_digest *b)
{
    return strcmp(a->text, b->text) == 0;
}

/* Takes 64 hex digits in either case, with or without "sha256:". */
int pb_digest_parse(const char *text, pb_digest *digest);
pb_digest pb_digest_of(const void *data, size_t size);
pb_digest pb_digest_of_text(const char *text);
int pb_digest_of_file(const char *path, pb_digest *digest);

/* An incremental hash. It starts zeroed, and pb_hasher_finish or pb_hasher_release frees it. */
typedef struct {
    struct SHA256state_st *context;
} pb_hasher;

void pb_hasher_add(pb_hasher *hasher, const void *data, size_t size);
/* Adds the text and its NUL, so that fields cannot run together. */
void pb_hasher_printf(pb_hasher *hasher, const char *format, ...) PB_PRINTF(2);
/* Adds what is left to read from `fd`. */
int pb_hasher_add_file(pb_hasher *hasher, int fd, const char *name);
/* The digest so far; more may be added. */
pb_digest pb_hasher_peek(const pb_hasher *hasher);
pb_digest pb_hasher_finish(pb_hasher *hasher);
void pb_hasher_release(pb_hasher *hasher);
