/*
 * The verbs `inspect` and `diff`. Each result is the JSON that --json prints, and can be laid out
 * as the blocks of report/blocks.h.
 *
 * The caller frees all JSON that is returned.
 */
#pragma once

#include "inspect/contents.h"

json_t *pb_inspection_new(const pb_contents *image);
/* Long lists are cut to their first `rows`. */
json_t *pb_inspection_blocks(const json_t *inspection, size_t rows);

json_t *pb_difference_new(const pb_contents *before, const pb_contents *after);
json_t *pb_difference_blocks(const json_t *difference, size_t rows);

/* Returns the packages with their "bytes" and "files", largest first. The last has no name, and
 * stands for the files of no package. */
json_t *pb_package_sizes(const pb_contents *image);
/* Sorts by the size of the member `key`, largest first. Equal ones keep their order. */
void pb_sort_by_size(json_t *array, const char *key);
/* Returns the item's absolute path as a new JSON string. */
json_t *pb_item_name(const pb_item *item);
