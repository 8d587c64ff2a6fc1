#include "fake_stream.h"

#include "../src/common.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

/* Smaller ones come from malloc, whose bounds ASan knows. */
enum { SHAREABLE_BYTES = 2 << 20 };

static struct block {
    char *start;
    size_t bytes;
    int fd;
} blocks[1024];

static struct work {
    _Alignas(16) char arguments[256];
    emulated_kernel *kernel; /* NULL for a copy */
    void *to;
    const void *from;
    size_t size;
} queue[256];
static size_t queued;

static struct block *block_of(const void *memory)
{
    for (struct block *one = blocks; one < blocks + COUNT(blocks); one++)
        if (memory ? (uintptr_t)memory - (uintptr_t)one->start < one->bytes : !one->start)
            return one;
    return NULL;
}

static void *add_block(size_t bytes, int fd)
{
    void *start = NULL;
    if (fd >= 0)
        start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (start == MAP_FAILED || (fd < 0 && posix_memalign(&start, 256, bytes) != 0) ||
        !block_of(NULL))
        abort();
    *block_of(NULL) = (struct block){start, bytes, fd};
    return start;
}

void *fake_memory_allocate(size_t bytes)
{
    int fd = bytes < SHAREABLE_BYTES ? -1 : memfd_create("gpu", MFD_CLOEXEC);
    if (fd >= 0 && ftruncate(fd, (off_t)bytes) < 0)
        abort();
    return add_block(bytes, fd);
}

void fake_memory_free(void *memory)
{
    fake_stream_drain();
    struct block *one = block_of(memory);
    if (one->fd < 0)
        free(memory);
    else
        munmap(memory, one->bytes), close(one->fd);
    *one = (struct block){0};
}

bool fake_memory_export(void *memory, fake_ipc_handle *handle)
{
    const struct block *one = block_of(memory);
    if (one)
        *handle = (fake_ipc_handle){getpid(), one->fd, (int64_t)one->bytes};
    return one && one->start == memory && one->fd >= 0;
}

void *fake_memory_import(const fake_ipc_handle *handle)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)handle->process, (int)handle->fd);
    int fd = handle->process == getpid() ? -1 : open(path, O_RDWR | O_CLOEXEC);
    return fd < 0 ? NULL : add_block(handle->bytes, fd);
}

void fake_stream_drain(void)
{
    for (const struct work *one = queue; one < queue + queued; one++)
        if (one->kernel)
            emulator_launch(one->kernel, (int)one->size, one->arguments, ASCENDING);
        else
            memcpy(one->to, one->from, one->size);
    queued = 0;
}

static struct work *add_work(struct work work)
{
    if (queued == COUNT(queue))
        fake_stream_drain();
    queue[queued] = work;
    return &queue[queued++];
}

void fake_stream_launch(emulated_kernel *kernel, int grid, const void *arguments)
{
    memcpy(add_work((struct work){.kernel = kernel, .size = grid})->arguments, arguments,
           emulator_argument_bytes(kernel));
}

void fake_stream_copy(void *to, const void *from, size_t bytes)
{
    add_work((struct work){.to = to, from, bytes});
    if (!block_of(to) || !block_of(from))
        fake_stream_drain();
}
