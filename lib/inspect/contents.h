/*
 * Reads an image's contents: its files with their checksums and device code, and its packages.
 *
 * A pb_contents starts zeroed and owns its fields. The caller releases it, after a failure too.
 */
#pragma once

#include "gpu/arch.h"
#include "oci/inventory.h"

typedef struct {
    pb_inventory files; /* facts may have "code" (bytes by name), "dead" (by target) and "text" */
    json_t *targets;    /* arch lists, as text, for which to count what pruning would drop */
    json_t *packages;   /* {"kind", "name", "version"} */
    json_t *owners;     /* path -> index in `packages` */
    json_t *record;     /* the build record of an image of ours, or NULL */
} pb_contents;

/* `targets` may be set beforehand. `known` is as in pb_inventory_read. */
int pb_contents_read(pb_contents *contents, pb_origin *origin, const pb_contents *known);
void pb_contents_release(pb_contents *contents);
/* A new array of {"digest", "bytes", "unpacked", "shadowed", "files", "made_by"}. */
json_t *pb_contents_layers(const pb_contents *contents);

/* For contents.c. The first says which files' text to keep, and the second finds the packages in
 * those texts. */
bool pb_names_packages(const char *path);
int pb_contents_find_packages(pb_contents *contents);

static inline json_int_t pb_number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static inline void pb_number_add(json_t *object, const char *key, json_int_t more)
{
    json_object_set_new(object, key, json_integer(pb_number(object, key) + more));
}
