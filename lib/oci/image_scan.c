#include "oci/image_scan.h"

#include "oci/inventory.h"

static int examine(pb_archive *archive, struct archive_entry *entry, pb_item *item, void *image)
{
    PB_AUTO_FREE char *shown = pb_format("%s!/%s", (const char *)image, item->path);
    PB_AUTO_JSON json_t *files = json_array();
    PB_TRY(pb_scan_member(&(pb_scan){files}, archive, shown));
    item->facts = json_array_size(files) ? PB_STEAL(files) : NULL;
    return 0;
}

int pb_scan_image(const pb_scan *scan, pb_origin *origin)
{
    const char *image = origin->location.text;
    PB_AUTO(pb_inventory) inventory = {examine, (void *)image};
    PB_TRY(pb_inventory_open(&inventory, origin) ?: pb_inventory_read(&inventory, origin, NULL));
    PB_EACH_ITEM (item, &inventory)
        PB_JSON_EACH (found, item->is_visible ? item->content->facts : NULL) {
            const char *old = pb_json_text(found, "path");
            size_t length = strlen(image) + strlen("!/") + strlen(item->content->path);
            PB_AUTO_FREE char *path =
                pb_format("%s!/%s%s", image, item->path, old + PB_MIN(length, strlen(old)));
            json_t *file = json_deep_copy(found);
            pb_json_set_text(file, "path", path);
            json_array_append_new(scan->files, file);
        }
    return 0;
}
