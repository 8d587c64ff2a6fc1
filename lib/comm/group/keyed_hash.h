/*
 * A keyed hash, which authenticates the rendezvous and names things by their content. It keeps no
 * state.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t words[2];
} comm_key;

/* SipHash-2-4. It is here because the library must build where there is nothing but libc. */
uint64_t comm_keyed_hash(comm_key key, const void *data, size_t bytes);
/* A key that depends on `key` and `text`; NULL counts as empty. */
comm_key comm_key_mix(comm_key key, const char *text);
