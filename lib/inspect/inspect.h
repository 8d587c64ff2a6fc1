/* `inspect` and `diff`. Each result is JSON, which docs/inspect.md describes, and can be laid out
 * as the blocks of report/blocks.h. */
#pragma once

#include "inspect/contents.h"

json_t *pb_inspection_new(const pb_contents *image);
/* Long lists are cut to their first `rows`. */
json_t *pb_inspection_blocks(const json_t *inspection, size_t rows);

json_t *pb_difference_new(const pb_contents *before, const pb_contents *after);
json_t *pb_difference_blocks(const json_t *difference, size_t rows);

/* For those two: the packages with their "bytes" and "files", largest first. The last has no name,
 * and stands for the files of no package. */
json_t *pb_weigh_packages(const pb_contents *image);
/* Sorts by the size of the member `key`, largest first. Equal ones keep their order. */
void pb_sort_by_size(json_t *array, const char *key);
/* A new string of the path as a container knows it. */
json_t *pb_item_name(const pb_item *item);
