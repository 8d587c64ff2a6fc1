/* A folder that `install` owns. It holds two whole installs, a and b; `bin`, `lib` and the rest
 * lead to one of them through one symlink. A build goes into the other, so the first keeps working
 * until that symlink moves. */
#pragma once

#include "core/json.h"

/* Starts zeroed. */
typedef struct {
    char *dir;
    char *live; /* NULL before the first install */
    char *spare;
    json_t *state; /* of the live one: {"install": 1, "name", "content"} */
    int lock;
} pb_prefix;

/* Waits for other installs into it. */
int pb_prefix_open(pb_prefix *prefix, const char *dir);
void pb_prefix_release(pb_prefix *prefix);
/* Makes `slot`, which is `live` or `spare`, the one in use. */
int pb_prefix_publish(const pb_prefix *prefix, const char *slot, const char *name,
                      const pb_digest *content);
