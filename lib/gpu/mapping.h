/* A read-only mapping of a file that drops the pages behind its reader, so that a library of a
 * gigabyte takes little memory. */
#pragma once

#include "gpu/container.h"

typedef struct pb_mapping {
    pb_bytes bytes;
    const uint8_t *dropped_to;
} pb_mapping;

/* Each thread may have one mapping open. The mapping shows later writes to the file. */
int pb_mapping_open(pb_mapping *mapping, int fd, const char *path);
void pb_mapping_release(pb_mapping *mapping);
/* Readers call this as they advance. If the thread has a mapping, its pages are dropped every 8
 * MiB. */
void pb_mapping_advance(const uint8_t *place);
