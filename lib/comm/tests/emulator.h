/* Runs the kernels' own source on the CPU, with one coroutine for each thread of a block. */
#pragma once

#include "../kernels/arguments.h"

/* Each thread runs up to its next barrier. A missing barrier shows in one order or the other. */
typedef enum { ASCENDING, DESCENDING } thread_order;

typedef void emulated_kernel(const void *arguments);

/* NULL if there is no such kernel. */
emulated_kernel *emulator_find(const char *name);
size_t emulator_argument_bytes(emulated_kernel *kernel);

/* Aborts if only some threads of a block reach a barrier. */
void emulator_launch(emulated_kernel *kernel, int blocks, const void *arguments,
                     thread_order order);
