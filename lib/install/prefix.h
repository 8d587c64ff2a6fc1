/*
 * The folder that `install` manages, and updates atomically.
 *
 * It has two slots, a and b, each for a whole install. `bin`, `lib` and the rest lead to the live
 * slot through one symlink. A build goes into the spare slot, so the live one keeps working until
 * that symlink is replaced.
 *
 * An open pb_prefix owns its fields, and holds a file lock until it is released.
 */
#pragma once

#include "core/json.h"

/* Starts zeroed. */
typedef struct {
    char *dir;
    char *live; /* NULL before the first install */
    char *spare;
    json_t *state; /* of the live slot: {"install": 1, "name", "content"} */
    int lock;
} pb_prefix;

/* Waits until no other install is using `dir`. */
int pb_prefix_open(pb_prefix *prefix, const char *dir);
void pb_prefix_release(pb_prefix *prefix);
/* Makes `slot`, which is `live` or `spare`, the one in use. */
int pb_prefix_publish(const pb_prefix *prefix, const char *slot, const char *name,
                      const pb_digest *content);
