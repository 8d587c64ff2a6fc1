/* The layout of a CUDA fatbin, which NVIDIA does not document. These offsets are right for the
 * output of nvcc 13, and for the libraries of CUDA 11 to 13. Entries point into the input bytes. */
#pragma once

#include "gpu/container.h"

/* The place of the 8 bytes, in a container's header, that give the size of its entries. */
enum { PB_FATBIN_SIZE_AT = 8 };

typedef struct {
    char name[24]; /* such as sm_90a, compute_90 or lto_90; empty for an unknown kind */
    uint64_t flags, compressed_size, plain_size;
    pb_bytes whole, payload;
} pb_fatbin_entry;

/* These take the first container or entry off `bytes` or `body`. */
int pb_fatbin_next_container(pb_bytes *bytes, pb_bytes *body);
int pb_fatbin_next_entry(pb_bytes *body, pb_fatbin_entry *entry);
