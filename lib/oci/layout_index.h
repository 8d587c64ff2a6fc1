/* The tags of an OCI layout. A shared cache has tens of thousands in its index.json, so that file
 * is never parsed as a whole, and a large one gets a sorted lookup table beside it. The table is
 * ignored once another tool has changed index.json. Threads and processes may call these at
 * once. */
#pragma once

#include "core/json.h"

/* Returns 1 if the layout, which need not exist, has no such tag. */
int pb_layout_find_tag(const char *dir, const char *tag, pb_digest *digest);
/* Makes `entry` the only one with its tag. Other processes may do so at the same time. */
int pb_layout_set_tag(const char *dir, const json_t *entry);
