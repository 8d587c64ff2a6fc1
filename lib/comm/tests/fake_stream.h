/*
 * A fake GPU's memory and stream. Kernels and copies within the GPU wait until the host
 * synchronizes or copies to or from its own memory, so a missing wait gives wrong data.
 */
#pragma once

#include "emulator.h"

#include <stdbool.h>

typedef struct {
    int64_t process, fd, bytes, unused[5];
} fake_ipc_handle;

void *fake_memory_allocate(size_t bytes);
void fake_memory_free(void *memory);
/* As on a GPU, a handle is for a whole allocation, and for another process. */
bool fake_memory_export(void *memory, fake_ipc_handle *handle);
void *fake_memory_import(const fake_ipc_handle *handle);

void fake_stream_launch(emulated_kernel *kernel, int blocks, const void *arguments);
void fake_stream_copy(void *to, const void *from, size_t bytes);
void fake_stream_drain(void);
