#include "source/fast_hash.h"

#include "core/process.h"
#include "core/threads.h"

#include <openssl/evp.h>

/* The size of a piece is part of every key. */
enum { PIECE_SIZE = 512 << 10, HASH_SIZE = 64, BLOCK_SIZE = 64 << 10, MOST_THREADS = 32 };

PB_DEFINE_CLEANUP(EVP_MD, EVP_MD_free)
PB_DEFINE_CLEANUP(EVP_MD_CTX, EVP_MD_CTX_free)

typedef struct {
    int fd;
    uint64_t size;
    const char *name;
    const EVP_MD *blake2b;
    uint8_t *hashes;
} file;

static int hash_piece(size_t index, void *context)
{
    const file *self = context;
    PB_OWNED(EVP_MD_CTX) *state = EVP_MD_CTX_new();
    if (!EVP_DigestInit_ex(state, self->blake2b, NULL))
        return pb_fail("this host's OpenSSL has no BLAKE2b");
    uint8_t block[BLOCK_SIZE];
    for (uint64_t at = index * PIECE_SIZE, end = PB_MIN(at + PIECE_SIZE, self->size); at < end;) {
        ssize_t part = pread(self->fd, block, PB_MIN(end - at, sizeof block), (off_t)at);
        if (part <= 0)
            return part ? pb_fail_errno("cannot read %s", self->name)
                        : pb_fail("%s shrank while it was being read", self->name);
        EVP_DigestUpdate(state, block, part);
        at += part;
    }
    EVP_DigestFinal_ex(state, self->hashes + index * HASH_SIZE, NULL);
    return 0;
}

int pb_fast_hash_add_file(pb_hasher *hasher, int fd, uint64_t size, const char *name)
{
    size_t pieces = (size + PIECE_SIZE - 1) / PIECE_SIZE;
    /* A host in FIPS mode offers it only to those who ask in this way. */
    PB_OWNED(EVP_MD) *blake2b = EVP_MD_fetch(NULL, "BLAKE2B-512", "-fips");
    PB_AUTO_FREE uint8_t *hashes = pb_alloc(pieces * HASH_SIZE);
    PB_TRY(pb_parallel_for(pieces, PB_MIN(pb_core_count(), MOST_THREADS), hash_piece,
                           &(file){fd, size, name, blake2b, hashes}));
    pb_hasher_add(hasher, hashes, pieces * HASH_SIZE);
    return 0;
}
