#include "gpu/mapping.h"

#include <sys/mman.h>

enum { STRIDE = 8 << 20 };

static _Thread_local pb_mapping *current;

int pb_mapping_open(pb_mapping *self, int fd, const char *path)
{
    size_t size = lseek(fd, 0, SEEK_END);
    const uint8_t *data = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    if (data == MAP_FAILED)
        return pb_fail_errno("cannot read %s", path);
    *(current = self) = (pb_mapping){{data, size}, data};
    return 0;
}

void pb_mapping_release(pb_mapping *self)
{
    if (self->bytes.data)
        munmap((void *)self->bytes.data, self->bytes.size);
    current = NULL;
}

void pb_mapping_advance(const uint8_t *place)
{
    if (!current || (uintptr_t)place - (uintptr_t)current->dropped_to < STRIDE)
        return;
    madvise((void *)current->bytes.data, current->bytes.size, MADV_DONTNEED);
    current->dropped_to = place;
}
