/* The tags of an OCI layout. A shared cache has tens of thousands in its index.json, so that file
 * is never held as a whole in parsed form, and a large one gets a sorted table beside it. The
 * table counts only while index.json is as we left it, so other tools may change that. */
#pragma once

#include "core/json.h"

/* Returns 1 if the layout, which need not exist, has no such tag. */
int pb_layout_find_tag(const char *dir, const char *tag, pb_digest *digest);
/* Makes `entry` the only one with its tag. Other processes may do so at the same time. */
int pb_layout_set_tag(const char *dir, const json_t *entry);
