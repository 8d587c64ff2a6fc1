/* Lists every entry of an image's layers, and whether a container sees it, without unpacking. The
 * inventory owns its items. The caller sets `examine` and `context`, and zeroes the rest. */
#pragma once

#include "oci/origin.h"
#include "source/unpack.h"

typedef struct pb_item {
    char *path;
    char *link;  /* the target of a symlink, or of a hard link */
    mode_t mode; /* with no type for a hard link */
    uint32_t uid, gid;
    uint64_t size;
    pb_digest digest; /* `examine` sets these two */
    json_t *facts;

    size_t layer;
    const struct pb_item *content; /* itself, or the entry that it is a hard link to */
    bool is_visible;
    const struct pb_item *seen_as; /* a visible name of its content, or NULL */
} pb_item;

typedef PB_LIST(pb_item) pb_items;

/* Called for the archive's current entry. Several threads call it at once, one for each layer. */
typedef int pb_examiner(pb_archive *archive, struct archive_entry *entry, pb_item *item,
                        void *context);

typedef struct {
    pb_examiner *examine;
    void *context;
    pb_digest digest;
    pb_image image;
    pb_items *layers;
    json_t *places; /* of the visible items, by path */
} pb_inventory;

/* Reads the manifest and the config. */
int pb_inventory_open(pb_inventory *inventory, pb_origin *origin);
/* Reads the layers. Those that `known` has are copied from it; `known` may be NULL. */
int pb_inventory_read(pb_inventory *inventory, pb_origin *origin, const pb_inventory *known);
void pb_inventory_release(pb_inventory *inventory);
/* The visible item of that path, or NULL. */
pb_item *pb_inventory_find(const pb_inventory *inventory, const char *path);

#define PB_EACH_ITEM(item, inventory)                                                              \
    for (size_t item##_layer = 0; item##_layer < (inventory)->image.layers.count; item##_layer++)  \
        PB_EACH (item, (inventory)->layers[item##_layer])
