#include "oci/layer_split.h"

#include "core/process.h"
#include "core/progress.h"
#include "oci/compressor.h"
#include "oci/layer_reader.h"
#include "oci/tar.h"

#include <archive_entry.h>

/* A hard link must be in its target's part, so a first pass finds each file's other names. */
typedef struct {
    const pb_store *store;
    pb_compression compression;
    int64_t limit, filled;
    pb_layers *parts;
    json_t *links;   /* target -> name -> header */
    json_t *folders; /* path -> header */
    json_t *written; /* the folders of this part */
    char *largest;   /* of its files */
    int64_t largest_size;
    pb_new_blob blob;
    pb_compressor *compressor;
} splitter;

static void splitter_release(splitter *self)
{
    json_decref(self->links);
    json_decref(self->folders);
    json_decref(self->written);
    free(self->largest);
    pb_compressor_cleanup(&self->compressor);
    pb_new_blob_release(&self->blob);
}

static json_t *header_of(struct archive_entry *entry, const char *path)
{
    PB_AUTO(pb_xattrs) xattrs = {0};
    const char *name, *link = archive_entry_hardlink(entry);
    const void *value;
    size_t size;
    archive_entry_xattr_reset(entry);
    while (archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK) {
        PB_PUSH(xattrs, (pb_xattr){pb_copy(name)});
        pb_buffer_add(&xattrs.items[xattrs.count - 1].value, value, size);
    }
    mode_t kind = archive_entry_filetype(entry);
    pb_tar_entry header = {path,
                           link ?: archive_entry_symlink(entry),
                           link               ? LNKTYPE
                           : kind == AE_IFDIR ? DIRTYPE
                           : kind == AE_IFLNK ? SYMTYPE
                           : kind == AE_IFIFO ? FIFOTYPE
                                              : REGTYPE,
                           archive_entry_perm(entry),
                           archive_entry_uid(entry),
                           archive_entry_gid(entry),
                           archive_entry_size(entry),
                           archive_entry_mtime(entry),
                           &xattrs};
    PB_AUTO(pb_buffer) bytes = {0};
    pb_tar_add_header(&bytes, &header);
    return json_stringn_nocheck(bytes.data, bytes.size);
}

/* Returns 1 at the end. */
static int next_entry(pb_archive *archive, struct archive_entry **entry, char **path)
{
    int result = archive_read_next_header(archive, entry);
    if (result == ARCHIVE_EOF)
        return 1;
    if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
        return pb_archive_failure(archive), -1;
    *path = pb_path_inside(archive_entry_pathname(*entry) ?: "..");
    return *path ? 0 : pb_fail("it holds a name that cannot be read");
}

static int find_links(pb_archive *archive, void *context)
{
    splitter *self = context;
    for (;;) {
        struct archive_entry *entry;
        PB_AUTO_FREE char *path = NULL;
        int result = next_entry(archive, &entry, &path);
        if (result)
            return PB_MIN(result, 0);
        const char *target = archive_entry_hardlink(entry);
        if (target && !json_object_get(self->links, target))
            json_object_set_new_nocheck(self->links, target, json_object());
        if (target || archive_entry_filetype(entry) == AE_IFDIR)
            json_object_set_new_nocheck(target ? json_object_get(self->links, target)
                                               : self->folders,
                                        path, header_of(entry, path));
    }
}

static int write_bytes(splitter *self, const void *data, size_t size)
{
    self->filled += (int64_t)size;
    return pb_compressor_write(self->compressor, data, size);
}

static int write_header(splitter *self, const char *path, const json_t *header)
{
    PB_AUTO_FREE char *parent = pb_path_parent(path);
    const json_t *above = strchr(path, '/') ? json_object_get(self->folders, parent) : NULL;
    if (json_object_get(self->written, path))
        return 0;
    if (above)
        PB_TRY(write_header(self, parent, above));
    if (json_object_get(self->folders, path))
        json_object_set_new_nocheck(self->written, path, json_true());
    return write_bytes(self, json_string_value(header), json_string_length(header));
}

static int finish_part(splitter *self)
{
    pb_layer part;
    PB_TRY(write_bytes(self, pb_tar_zeros, sizeof pb_tar_zeros));
    PB_TRY(pb_compressor_finish(self->compressor, &part));
    pb_compressor_free(PB_STEAL(self->compressor));
    if (part.size > self->limit)
        return pb_fail("/%s takes %s in a layer of its own, and a file cannot be split; raise "
                       "--max-layer-size",
                       self->largest, pb_human_size(part.size).text);
    PB_PUSH(*self->parts, part);
    return pb_new_blob_commit(&self->blob, self->store, &part.digest);
}

/* Parts are cut by their unpacked size, with room for bytes that compression makes longer. */
static int make_room(splitter *self, const char *path, int64_t size)
{
    if (self->compressor && self->filled + size > self->limit - self->limit / 32)
        PB_TRY(finish_part(self));
    if (!self->compressor) {
        PB_TRY(pb_new_blob_open(&self->blob, self->store));
        self->compressor = pb_compressor_new(self->blob.fd, self->compression, pb_core_count());
        self->filled = self->largest_size = 0;
        json_object_clear(self->written);
    }
    if (size >= self->largest_size) {
        free(self->largest);
        self->largest = pb_copy(path);
        self->largest_size = size;
    }
    return 0;
}

static int copy_entry(splitter *self, pb_archive *archive, struct archive_entry *entry,
                      const char *path)
{
    PB_AUTO_JSON json_t *header = header_of(entry, path);
    PB_TRY(make_room(self, path, archive_entry_size(entry)));
    PB_TRY(write_header(self, path, header));
    char data[64 << 10];
    for (la_ssize_t size; (size = archive_read_data(archive, data, sizeof data));)
        PB_TRY(size < 0 ? pb_archive_failure(archive) : write_bytes(self, data, size));
    PB_TRY(write_bytes(self, pb_tar_zeros, pb_tar_padding(archive_entry_size(entry))));
    const char *name;
    json_t *link;
    json_object_foreach (json_object_get(self->links, path), name, link)
        PB_TRY(write_header(self, name, link));
    return 0;
}

static int copy_entries(pb_archive *archive, void *self)
{
    for (;;) {
        struct archive_entry *entry;
        PB_AUTO_FREE char *path = NULL;
        int result = next_entry(archive, &entry, &path);
        if (result)
            return result < 0 ? -1 : finish_part(self);
        if (!archive_entry_hardlink(entry))
            PB_TRY(copy_entry(self, archive, entry, path));
    }
}

int pb_layer_split(const pb_store *store, const pb_layer *layer, int64_t limit, pb_layers *parts)
{
    PB_AUTO(splitter)
    self = {store,         layer->compression, limit,        .parts = parts,
            json_object(), json_object(),      json_object()};
    PB_TRY(pb_layer_read(store, layer, find_links, &self));
    return pb_layer_read(store, layer, copy_entries, &self);
}
