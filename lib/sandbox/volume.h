/* A file or folder of the host that a person mounts at a place of their choice. */
#pragma once

#include "core/text.h"

typedef struct {
    char *host, *inside; /* both absolute */
    bool is_read_only;
} pb_volume;

/* Each comes after those that it lies in. */
typedef PB_LIST(pb_volume) pb_volumes;

/* Reads HOST:INSIDE[:ro|:rw]. */
int pb_volumes_add(pb_volumes *volumes, const char *text);
void pb_volumes_release(pb_volumes *volumes);
