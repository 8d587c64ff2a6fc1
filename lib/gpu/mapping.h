/* A file that is read in place. Of a library of a gigabyte, only a little stays in memory. */
#pragma once

#include "gpu/container.h"

typedef struct pb_mapping {
    pb_bytes bytes;
    const uint8_t *forgotten_to;
} pb_mapping;

/* A thread has one at a time. It shows what is written to the file meanwhile. */
int pb_mapping_open(pb_mapping *mapping, int fd, const char *path);
void pb_mapping_release(pb_mapping *mapping);
/* Readers call this as they go. If the thread has a mapping, it gives memory back now and then. */
void pb_mapping_reached(const uint8_t *place);
