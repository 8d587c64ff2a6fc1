/* Drops the device code that no GPU of a list can load. It edits files in place, so no address in a
 * file moves, and it keeps whatever it does not understand. A pb_pruning owns `gpus`, borrows the
 * rest, and is for one thread. */
#pragma once

#include "gpu/arch.h"
#include "gpu/container.h"

typedef struct {
    pb_arch_list gpus; /* the GPUs whose code is kept */
    bool writes;       /* otherwise it only counts */
    json_t *sizes;     /* if set, gets the bytes that each name, such as sm_90, had before */
    uint64_t dropped;  /* bytes, added up over all calls */
    uint64_t useful;   /* entries that one of the GPUs could load, likewise */
    int fd;            /* these two are of the current file */
    pb_bytes mapped;
} pb_pruning;

/* A new list of the processors that the archs stand for, with no suffix or feature. */
pb_arch_list pb_prune_gpus(const pb_arch_list *archs);
void pb_pruning_release(pb_pruning *pruning);

/* Does nothing unless it is a shared library or a program. */
int pb_prune_file(pb_pruning *pruning, int fd, const char *path);
/* ROCm's libraries keep kernels and tuning data in a file for each processor. If `path` is one, it
 * is counted with its `size`. Returns whether it can go. */
bool pb_prune_whole_file(pb_pruning *pruning, const char *path, uint64_t size);

/* The rest is for the pruners of each format. This one counts an entry, and returns whether any of
 * the GPUs could load it. */
bool pb_pruning_count_entry(pb_pruning *pruning, const char *code, uint64_t size);
/* These change the file where `place` lies in its mapping. */
int pb_pruning_put(const pb_pruning *pruning, const uint8_t *place, const void *data, size_t size);
int pb_pruning_zero(const pb_pruning *pruning, const uint8_t *place, uint64_t size);
int pb_prune_fatbins(pb_pruning *pruning, pb_bytes section);
int pb_prune_bundles(pb_pruning *pruning, pb_bytes section);
