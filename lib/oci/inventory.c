#include "oci/inventory.h"

#include "core/process.h"
#include "core/threads.h"
#include "oci/layer_reader.h"

#include <archive_entry.h>

enum { MOST_READERS = 8, INDEX_BITS = 32 };

typedef struct {
    pb_inventory *inventory;
    pb_origin *origin;
    const pb_inventory *known;
    size_t layer;
} reading;

void pb_inventory_release(pb_inventory *self)
{
    for (size_t i = 0; self->layers && i < self->image.layers.count; i++) {
        PB_EACH (item, self->layers[i]) {
            free(item->path);
            free(item->link);
            json_decref(item->facts);
        }
        free(self->layers[i].items);
    }
    free(self->layers);
    json_decref(self->places);
    pb_image_release(&self->image);
}

static int read_entries(pb_archive *archive, void *context)
{
    const reading *self = context;
    pb_items *items = &self->inventory->layers[self->layer];
    struct archive_entry *entry;
    for (int result; (result = archive_read_next_header(archive, &entry)) != ARCHIVE_EOF;) {
        if (result < ARCHIVE_WARN)
            return pb_archive_failure(archive);
        char *path = pb_path_inside(archive_entry_pathname(entry) ?: "");
        if (!path || !*path) {
            free(path);
            continue;
        }
        const char *hard = archive_entry_hardlink(entry), *soft = archive_entry_symlink(entry);
        PB_PUSH(*items, (pb_item){path,
                                  hard   ? pb_path_inside(hard)
                                  : soft ? pb_copy(soft)
                                         : NULL,
                                  hard ? archive_entry_perm(entry) : archive_entry_mode(entry),
                                  archive_entry_uid(entry), archive_entry_gid(entry),
                                  archive_entry_size(entry)});
        PB_TRY(self->inventory->examine(archive, entry, &items->items[items->count - 1],
                                        self->inventory->context));
    }
    return 0;
}

static bool copy_known(const pb_inventory *known, const pb_layer *layer, pb_items *items)
{
    PB_EACH (other, known->image.layers) {
        if (!pb_digest_equal(&other->diff_id, &layer->diff_id))
            continue;
        PB_EACH (item, known->layers[other - known->image.layers.items])
            PB_PUSH(*items, (pb_item){pb_copy(item->path), item->link ? pb_copy(item->link) : NULL,
                                      item->mode, item->uid, item->gid, item->size, item->digest,
                                      json_incref(item->facts)});
        return true;
    }
    return false;
}

static int read_layer(size_t index, void *context)
{
    reading self = *(reading *)context;
    const pb_layer *layer = &self.inventory->image.layers.items[self.layer = index];
    if (self.known && copy_known(self.known, layer, &self.inventory->layers[index]))
        return 0;
    PB_TRY(pb_origin_fetch_layer(self.origin, layer));
    PB_AUTO(pb_task) task;
    pb_task_begin(&task, "image", "reading layer %.12s", pb_digest_hex(&layer->digest));
    return pb_layer_read(self.origin->store, layer, read_entries, &self);
}

pb_item *pb_inventory_find(const pb_inventory *self, const char *path)
{
    const json_t *place = json_object_get(self->places, path);
    uint64_t number = json_integer_value(place);
    return place ? &self->layers[number >> INDEX_BITS].items[(uint32_t)number] : NULL;
}

static void place(pb_inventory *self, const pb_item *item)
{
    json_int_t number =
        (json_int_t)item->layer << INDEX_BITS | (item - self->layers[item->layer].items);
    json_object_set_new_nocheck(self->places, item->path, json_integer(number));
}

/* A hard link refers to the last earlier entry that had its target's path. */
static void follow_links(pb_inventory *self)
{
    PB_EACH_ITEM (item, self) {
        const pb_item *target =
            item->link && !(item->mode & S_IFMT) ? pb_inventory_find(self, item->link) : NULL;
        item->layer = item_layer;
        item->content = target ? target->content : item;
        place(self, item);
    }
    json_object_clear(self->places);
}

static bool lies_in(const json_t *folders, const char *path)
{
    for (const char *end = path; (end = strchr(end + 1, '/'));)
        if (json_object_getn(folders, path, end - path))
            return true;
    return json_object_get(folders, ".");
}

/* From the top down. A layer's whiteouts hide only what is in the layers below it. */
static void find_visible(pb_inventory *self)
{
    PB_AUTO_JSON json_t *deleted = json_object();
    PB_AUTO_JSON json_t *emptied = json_object();
    for (pb_items *items = self->layers + self->image.layers.count; items-- > self->layers;) {
        for (size_t i = items->count; i--;) {
            pb_item *item = &items->items[i];
            item->is_visible = !pb_after(pb_path_name(item->path), ".wh.") &&
                               !json_object_get(self->places, item->path) &&
                               !json_object_get(deleted, item->path) &&
                               !lies_in(emptied, item->path);
            if (!item->is_visible)
                continue;
            place(self, item);
            ((pb_item *)item->content)->seen_as = item;
        }
        PB_EACH (item, *items) {
            const char *name = pb_after(pb_path_name(item->path), ".wh.");
            PB_AUTO_FREE char *folder = pb_path_parent(item->path);
            PB_AUTO_FREE char *gone = pb_path_join(folder, name ?: pb_path_name(item->path));
            bool is_opaque = pb_equal(name, ".wh..opq");
            if (name && !is_opaque)
                json_object_set_new_nocheck(deleted, gone, json_true());
            if (name || !S_ISDIR(item->mode))
                json_object_set_new_nocheck(emptied, is_opaque ? folder : gone, json_true());
        }
    }
}

int pb_inventory_open(pb_inventory *self, pb_origin *origin)
{
    return pb_origin_resolve(origin, &self->digest)
               ?: pb_origin_load(origin, &self->digest, &self->image);
}

int pb_inventory_read(pb_inventory *self, pb_origin *origin, const pb_inventory *known)
{
    size_t count = self->image.layers.count;
    self->layers = pb_alloc((count + 1) * sizeof *self->layers);
    self->places = json_object();
    PB_TRY(pb_parallel_for(count, PB_MIN(pb_core_count(), MOST_READERS), read_layer,
                           &(reading){self, origin, known}));
    follow_links(self);
    find_visible(self);
    return 0;
}
