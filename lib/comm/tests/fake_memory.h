/* A fake GPU's memory, which starts with anything in it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum { FAKE_HOST, FAKE_PINNED, FAKE_CACHED, FAKE_UNCACHED } fake_memory_kind;

typedef struct {
    fake_memory_kind kind;
    int device; /* -1 if it is the host's, or mapped from another process */
} fake_memory_facts;

typedef struct {
    int64_t process, fd, bytes, kind, unused[4];
} fake_ipc_handle;

void *fake_memory_allocate(size_t bytes, fake_memory_facts facts);
void fake_memory_free(void *memory);
fake_memory_facts fake_memory_about(const void *address);
/* As on a GPU, a handle is for a whole allocation, and for another process. */
bool fake_memory_export(void *memory, fake_ipc_handle *handle);
void *fake_memory_import(const fake_ipc_handle *handle);
