#include "oci/image_scan.h"

#include "core/progress.h"
#include "oci/layer_reader.h"

#include <archive_entry.h>

typedef struct {
    const char *image;
    json_t *found; /* path -> its entries */
    /* Of the layer that is being read: paths that are gone, and folders that are emptied. */
    json_t *added, *replaced, *opaque;
} merger;

static void merger_release(merger *self)
{
    json_decref(self->found);
    json_decref(self->added);
    json_decref(self->replaced);
    json_decref(self->opaque);
}

static void add_link(merger *self, const char *path, const char *shown, const char *link)
{
    PB_AUTO_FREE char *target = pb_path_inside(link);
    if (!target)
        return;
    json_t *copies = json_deep_copy(json_object_get(self->added, target)
                                        ?: json_object_get(self->found, target));
    PB_JSON_EACH (copy, copies) {
        const char *old = pb_json_text(copy, "path");
        size_t length = strlen(self->image) + strlen("!/") + strlen(target);
        PB_AUTO_FREE char *renamed = pb_format("%s%s", shown, old + PB_MIN(length, strlen(old)));
        pb_json_set_text(copy, "path", renamed);
    }
    json_object_set_new_nocheck(self->added, path, copies);
}

static int read_entry(merger *self, pb_archive *archive, struct archive_entry *entry)
{
    PB_AUTO_FREE char *path = pb_path_inside(archive_entry_pathname(entry) ?: "");
    if (!path)
        return 0;
    PB_AUTO_FREE char *folder = pb_path_parent(path);
    const char *deleted = pb_after(pb_path_name(path), ".wh.");
    PB_AUTO_FREE char *gone = pb_path_join(folder, deleted ?: pb_path_name(path));
    if (pb_equal(deleted, ".wh..opq"))
        json_object_set_new_nocheck(self->opaque, folder, json_true());
    else if (archive_entry_filetype(entry) != AE_IFDIR || json_object_get(self->found, path))
        json_object_set_new_nocheck(self->replaced, gone, json_true());
    PB_AUTO_FREE char *shown = pb_format("%s!/%s", self->image, path);
    if (archive_entry_hardlink(entry))
        add_link(self, path, shown, archive_entry_hardlink(entry));
    PB_AUTO_JSON json_t *files = json_array();
    PB_TRY(pb_scan_member(&(pb_scan){files}, archive, shown));
    if (json_array_size(files))
        json_object_set_nocheck(self->added, path, files);
    return 0;
}

static bool is_hidden(const merger *self, const char *path)
{
    PB_AUTO_FREE char *folder = pb_path_parent(path);
    return json_object_get(self->replaced, path) || json_object_get(self->opaque, folder) ||
           (!pb_equal(folder, ".") && is_hidden(self, folder));
}

static int read_layer(pb_archive *archive, void *context)
{
    merger *self = context;
    json_object_clear(self->added);
    json_object_clear(self->replaced);
    json_object_clear(self->opaque);
    struct archive_entry *entry;
    for (int result; (result = archive_read_next_header(archive, &entry)) != ARCHIVE_EOF;)
        PB_TRY(result < ARCHIVE_WARN ? pb_archive_failure(archive)
                                     : read_entry(self, archive, entry));
    const char *path;
    json_t *files;
    void *next;
    json_object_foreach_safe (self->found, next, path, files)
        if (is_hidden(self, path))
            json_object_del(self->found, path);
    return json_object_update(self->found, self->added);
}

int pb_scan_image(const pb_scan *scan, pb_origin *origin)
{
    pb_digest digest;
    PB_AUTO(pb_image) image = {0};
    PB_TRY(pb_origin_resolve(origin, &digest));
    PB_TRY(pb_origin_load(origin, &digest, &image));
    PB_AUTO(merger)
    self = {origin->location.text, json_object(), json_object(), json_object(), json_object()};
    PB_EACH (layer, image.layers) {
        PB_TRY(pb_origin_fetch_layer(origin, layer));
        PB_AUTO(pb_task) task;
        pb_task_begin(&task, "verify", "reading layer %.12s", pb_digest_hex(&layer->digest));
        PB_TRY(pb_layer_read(origin->store, layer, read_layer, &self));
    }
    const char *path;
    json_t *files;
    json_object_foreach (self.found, path, files)
        json_array_extend(scan->files, files);
    return 0;
}
