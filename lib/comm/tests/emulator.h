/* Runs the kernels' own source on the CPU, with one coroutine for each thread of a block. */
#pragma once

#include "../kernels/arguments.h"

/* Each thread runs up to its next barrier. A missing barrier shows in one order or another. Any
 * number above DESCENDING is the seed of a shuffled order of threads and blocks. */
typedef uint64_t thread_order;
enum { ASCENDING, DESCENDING };

typedef struct {
    const char *name;
    void (*enter)(const void *arguments);
    size_t argument_bytes;
    int most_threads;
} emulated_kernel;

/* NULL if there is no such kernel. */
const emulated_kernel *emulator_find(const char *name);

/* Aborts if only some threads of a block reach a barrier. Any thread may launch. */
void emulator_launch(const emulated_kernel *kernel, int blocks, int threads, const void *arguments,
                     thread_order order);
/* Frees what this thread's launches have kept. */
void emulator_release(void);
