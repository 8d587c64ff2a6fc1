/* Volumes: what `--volume` and RUN's --mount put at a path of the user's choice. A list owns its
 * volumes, with their strings and content. */
#pragma once

#include "core/text.h"

typedef struct {
    char *host, *inside; /* both absolute */
    bool is_read_only;
    enum {
        PB_VOLUME_BIND,
        PB_VOLUME_TMPFS,
        PB_VOLUME_STACK, /* `host` is a path in `stack`, and what is written there is discarded */
        PB_VOLUME_FILE,  /* it has `content`, which reaches no disk */
    } kind;
    pb_strings stack;
    pb_buffer content;
    uint32_t uid, gid, mode; /* of such a file */
    uint64_t size;           /* of a tmpfs, or 0 */
    bool is_folder;
    bool takes_mode; /* of the folder that it covers */
} pb_volume;

/* It is sorted, so a volume comes after any that contains it. */
typedef PB_LIST(pb_volume) pb_volumes;

/* Reads HOST:INSIDE[:ro|:rw]. */
int pb_volumes_add(pb_volumes *volumes, const char *text);
/* Takes ownership of the volume's contents. */
void pb_volumes_insert(pb_volumes *volumes, pb_volume volume);
void pb_volumes_release(pb_volumes *volumes);
