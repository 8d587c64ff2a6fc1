#include "fake_memory.h"

#include "../src/common.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>

/* Smaller ones come from malloc, whose bounds ASan knows. */
enum { SHAREABLE_BYTES = 2 << 20, SPOILED_BYTES = 64 << 10 };

static struct block {
    char *start;
    size_t bytes;
    int fd;
    fake_memory_facts facts;
} blocks[8192];
static size_t used;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static struct block find(const void *address, bool removes)
{
    struct block found = {.facts = {FAKE_HOST, -1}};
    pthread_mutex_lock(&mutex);
    for (size_t i = 0; i < used && !found.start; i++)
        if ((uintptr_t)address - (uintptr_t)blocks[i].start < blocks[i].bytes) {
            found = blocks[i];
            blocks[i] = removes ? blocks[--used] : found;
        }
    pthread_mutex_unlock(&mutex);
    return found;
}

static void *add_block(size_t bytes, int fd, fake_memory_facts facts)
{
    void *start = NULL;
    if (fd >= 0)
        start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    pthread_mutex_lock(&mutex);
    if (start == MAP_FAILED || (fd < 0 && posix_memalign(&start, 256, bytes) != 0) ||
        used == COUNT(blocks))
        abort();
    blocks[used++] = (struct block){start, bytes, fd, facts};
    pthread_mutex_unlock(&mutex);
    return start;
}

void *fake_memory_allocate(size_t bytes, fake_memory_facts facts)
{
    int fd = bytes < SHAREABLE_BYTES ? -1 : memfd_create("gpu", MFD_CLOEXEC);
    if (fd >= 0 && ftruncate(fd, (off_t)bytes) < 0)
        abort();
    return memset(add_block(bytes, fd, facts), 0x01, MIN(bytes, SPOILED_BYTES));
}

void fake_memory_free(void *memory)
{
    struct block one = find(memory, true);
    if (one.fd < 0)
        free(memory);
    else
        munmap(memory, one.bytes), close(one.fd);
}

fake_memory_facts fake_memory_about(const void *address)
{
    return find(address, false).facts;
}

bool fake_memory_export(void *memory, fake_ipc_handle *handle)
{
    struct block one = find(memory, false);
    *handle = (fake_ipc_handle){getpid(), one.fd, (int64_t)one.bytes, one.facts.kind};
    return one.start == memory && one.fd >= 0 && one.facts.kind != FAKE_PINNED;
}

void *fake_memory_import(const fake_ipc_handle *handle)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)handle->process, (int)handle->fd);
    int fd = handle->process == getpid() ? -1 : open(path, O_RDWR | O_CLOEXEC);
    return fd < 0 ? NULL : add_block(handle->bytes, fd, (fake_memory_facts){handle->kind, -1});
}
