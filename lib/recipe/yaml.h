/* Reads YAML into a tree whose nodes know their positions. Scalars stay text, so 9.0 and 12.10 keep
 * their spelling. Nodes belong to a pool and are read-only, since aliases share them. */
#pragma once

#include "core/text.h"

typedef enum { PB_YAML_NULL, PB_YAML_SCALAR, PB_YAML_LIST, PB_YAML_MAP } pb_yaml_kind;

typedef struct pb_yaml pb_yaml;

typedef struct {
    const pb_yaml *key; /* NULL in a list */
    const pb_yaml *value;
} pb_yaml_member;

struct pb_yaml {
    pb_yaml_kind kind;
    pb_position at;
    const char *text;
    PB_LIST(pb_yaml_member) members;
    size_t weight; /* nodes and bytes below it, with aliases followed */
};

/* The tree, and the file name in its positions, belong to `pool`. */
int pb_yaml_read(pb_pool *pool, const char *path, const pb_yaml **root);
const pb_yaml *pb_yaml_get(const pb_yaml *map, const char *key);
/* Maps merge, anything else in `child` replaces, and null deletes. */
const pb_yaml *pb_yaml_overlay(pb_pool *pool, const pb_yaml *parent, const pb_yaml *child);
