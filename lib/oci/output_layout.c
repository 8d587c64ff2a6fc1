#include "oci/output_job.h"

#include "core/checked_file.h"

static int place_blob(size_t index, void *context)
{
    const pb_output_job *self = context;
    const pb_layer *blob = &self->blobs.items[index];
    PB_AUTO_FREE char *path =
        pb_format("%s/blobs/sha256/%s", self->dir, pb_digest_hex(&blob->digest));
    struct stat status;
    if (stat(path, &status) == 0 && status.st_size == blob->size &&
        ((pb_file_is_marked(&status) && !self->image->repairs) ||
         pb_file_check(path, &blob->digest)))
        return 0;
    PB_TRY(pb_output_fetch_blob(index, context));
    PB_TRY(pb_store_check_old_blob(self->image->store, &blob->digest));
    PB_AUTO_FREE char *stored = pb_store_blob_path(self->image->store, &blob->digest);
    PB_TRY(pb_file_link_or_copy(stored, path));
    pb_file_mark_checked(path);
    return 0;
}

json_t *pb_output_index(const pb_output_job *self, const json_t *old)
{
    json_t *entries = json_array();
    PB_JSON_EACH (entry, json_object_get(old, "manifests"))
        if (!pb_equal(pb_json_text(json_object_get(entry, "annotations"), PB_TAG_ANNOTATION),
                      self->tag))
            json_array_append(entries, entry);
    json_array_append_new(entries, pb_index_entry_new(&self->image->digest,
                                                      strlen(self->image->manifest), self->tag));
    return json_pack("{s:i, s:s, s:o}", "schemaVersion", 2, "mediaType", PB_INDEX_TYPE, "manifests",
                     entries);
}

static int add_to_layout(pb_output_job *self, const char *dir)
{
    self->dir = dir;
    PB_AUTO_FREE char *blobs = pb_path_join(dir, "blobs/sha256");
    PB_TRY(pb_make_directories(blobs));
    PB_TRY(pb_output_for_each_blob(self, place_blob));
    /* The staged file's lock keeps another build from losing our tag. */
    PB_AUTO_FREE char *path = pb_path_join(dir, "index.json");
    PB_AUTO(pb_staged_file) file = {0};
    PB_TRY(pb_staged_file_open(&file, path));
    PB_AUTO_JSON json_t *old = pb_file_exists(path) ? pb_json_read(path) : json_object();
    if (!old)
        return -1;
    PB_AUTO_JSON json_t *index = pb_output_index(self, old);
    if (json_equal(index, old))
        return 0;
    PB_AUTO_FREE char *text = pb_json_compact(index);
    PB_TRY(pb_write_all(file.fd, text, strlen(text), path));
    return pb_staged_file_commit(&file);
}

bool pb_is_layout(const char *dir)
{
    PB_AUTO_FREE char *marker = pb_path_join(dir, "oci-layout");
    return pb_file_exists(marker);
}

int pb_output_to_layout(pb_output_job *self, const char *dir)
{
    if (pb_is_directory(dir)) {
        if (!pb_is_layout(dir))
            PB_TRY(pb_file_put(dir, "oci-layout", PB_LAYOUT_MARKER));
        return add_to_layout(self, dir);
    }
    PB_AUTO(pb_scratch) partial = {pb_path_partial(dir)};
    PB_AUTO_FREE char *image = pb_path_join(partial.path, "image");
    PB_AUTO_FREE char *lock_path = pb_path_join(partial.path, "lock");
    PB_TRY(pb_make_directories(partial.path));
    PB_AUTO_CLOSE int lock = pb_file_lock(lock_path);
    if (pb_is_directory(dir)) /* another build made it while we waited */
        return pb_output_to_layout(self, dir);
    PB_TRY(lock);
    PB_TRY(pb_tree_remove(image));
    PB_TRY(pb_file_put(image, "oci-layout", PB_LAYOUT_MARKER));
    PB_TRY(add_to_layout(self, image));
    return rename(image, dir) < 0 ? pb_fail_errno("cannot make %s", dir) : 0;
}
