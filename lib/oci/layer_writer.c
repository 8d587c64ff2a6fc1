#include "oci/layer_writer.h"

#include "core/process.h"
#include "oci/tar.h"
#include "oci/tar_sink.h"
#include "source/whiteout.h"

struct pb_layer_writer {
    const pb_store *store;
    pb_new_blob blob;
    pb_compressor *compressor;
    time_t time;
    json_t *first_names; /* of files with several links, by inode, mode and owner */
    pb_entry_adjuster *adjust;
    void *adjust_context;
    pb_deflated_finder *find_deflated;
    void *find_context;
    pb_tar_sink unpacker;
    bool keeps_times;
};

int pb_layer_writer_open(pb_layer_writer **writer, const pb_store *store,
                         pb_compression compression, time_t time)
{
    pb_new_blob blob;
    PB_TRY(pb_new_blob_open(&blob, store));
    *writer = pb_alloc(sizeof **writer);
    **writer = (pb_layer_writer){
        store, blob, pb_compressor_new(blob.fd, compression, pb_core_count()), time, json_object()};
    return 0;
}

void pb_layer_writer_keep_times(pb_layer_writer *writer)
{
    writer->keeps_times = true;
}

int pb_layer_writer_unpack_too(pb_layer_writer *writer, char *dir)
{
    pb_compressor_tee(writer->compressor, &writer->unpacker.relay);
    return pb_tar_sink_start(&writer->unpacker, pb_unpack_layer_entries, dir);
}

void pb_layer_writer_splice(pb_layer_writer *writer, pb_deflated_finder *find, void *context)
{
    writer->find_deflated = find;
    writer->find_context = context;
}

const char *pb_layer_writer_path(const pb_layer_writer *writer)
{
    return writer->blob.path;
}

void pb_layer_writer_free(pb_layer_writer *writer)
{
    pb_error *pending = pb_error_take();
    pb_tar_sink_finish(&writer->unpacker);
    pb_error_raise(pending);
    pb_compressor_free(writer->compressor);
    pb_new_blob_release(&writer->blob);
    json_decref(writer->first_names);
    free(writer);
}

static int write_header(pb_layer_writer *writer, pb_tar_entry *entry)
{
    PB_AUTO(pb_buffer) header = {0};
    entry->time = writer->keeps_times ? entry->time : (uint64_t)writer->time;
    pb_tar_add_header(&header, entry);
    return pb_compressor_write(writer->compressor, header.data, header.size);
}

static const char *earlier_link(pb_layer_writer *writer, const pb_entry *entry)
{
    const struct stat *status = &entry->status;
    if (!S_ISREG(status->st_mode) || status->st_nlink < 2)
        return NULL;
    PB_AUTO_FREE char *key =
        pb_format("%ju %ju %o %u %u", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino,
                  status->st_mode, status->st_uid, status->st_gid);
    const char *first = pb_json_text(writer->first_names, key);
    if (!first)
        json_object_set_new(writer->first_names, key, json_string_nocheck(entry->path));
    return first;
}

int pb_layer_writer_add(pb_layer_writer *writer, const pb_entry *entry)
{
    const struct stat *status = &entry->status;
    if (pb_after(pb_path_name(entry->path), ".wh."))
        return pb_fail("/%s cannot be in an image, where a name that starts with .wh. deletes a "
                       "file; rename or remove it",
                       entry->path);
    pb_tar_entry header = {entry->path,
                           earlier_link(writer, entry),
                           LNKTYPE,
                           status->st_mode,
                           status->st_uid,
                           status->st_gid,
                           .time = PB_MAX(status->st_mtime, 0)};
    if (header.link)
        return write_header(writer, &header);
    if (S_ISLNK(status->st_mode)) {
        PB_AUTO_FREE char *target = pb_entry_target(entry);
        header.type = SYMTYPE;
        header.mode = 0777;
        header.link = target;
        return target ? write_header(writer, &header) : -1;
    }
    header.type = S_ISDIR(status->st_mode)    ? DIRTYPE
                  : S_ISFIFO(status->st_mode) ? FIFOTYPE
                                              : REGTYPE;
    if (header.type == FIFOTYPE || !entry->name)
        return write_header(writer, &header);
    PB_AUTO_CLOSE int fd = pb_entry_open(entry);
    PB_TRY(fd);
    PB_AUTO(pb_xattrs) xattrs = {0};
    PB_TRY(pb_xattrs_read(fd, entry->path, &xattrs));
    header.xattrs = &xattrs;
    header.size = header.type == REGTYPE ? status->st_size : 0;
    PB_TRY(write_header(writer, &header));
    const pb_deflated *deflated =
        writer->find_deflated ? writer->find_deflated(entry->path, writer->find_context) : NULL;
    PB_TRY(deflated ? pb_compressor_splice_file(writer->compressor, fd, header.size, entry->path,
                                                deflated)
                    : pb_compressor_write_file(writer->compressor, fd, header.size, entry->path));
    return pb_compressor_write(writer->compressor, pb_tar_zeros, pb_tar_padding(header.size));
}

static int add_whiteouts(pb_layer_writer *writer, int fd, const char *dir)
{
    PB_AUTO(pb_strings) names = {0};
    PB_TRY(pb_directory_list(fd, dir, &names));
    PB_EACH (name, names) {
        struct stat status;
        if (fstatat(fd, *name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !pb_is_whiteout(&status))
            continue;
        PB_AUTO_FREE char *path = pb_format("%s%s.wh.%s", dir, *dir ? "/" : "", *name);
        PB_TRY(write_header(writer, &(pb_tar_entry){path, .type = REGTYPE}));
    }
    return 0;
}

static int add_visited(const pb_entry *entry, void *context)
{
    pb_layer_writer *writer = context;
    if (pb_is_whiteout(&entry->status))
        return 0;
    pb_entry adjusted = *entry;
    if (writer->adjust)
        PB_TRY(writer->adjust(&adjusted, writer->adjust_context));
    PB_TRY(pb_layer_writer_add(writer, &adjusted));
    if (!S_ISDIR(entry->status.st_mode))
        return 0;
    PB_AUTO_CLOSE int fd = pb_entry_open(entry);
    PB_TRY(fd);
    return add_whiteouts(writer, fd, entry->path);
}

int pb_layer_writer_add_tree(pb_layer_writer *writer, const char *dir, pb_entry_adjuster *adjust,
                             void *context)
{
    PB_AUTO_CLOSE int fd = pb_file_open(dir, O_RDONLY | O_DIRECTORY);
    PB_TRY(fd);
    PB_TRY(add_whiteouts(writer, fd, ""));
    writer->adjust = adjust;
    writer->adjust_context = context;
    return pb_tree_walk(dir, add_visited, NULL, writer);
}

int pb_layer_writer_finish(pb_layer_writer *writer, pb_layer *layer)
{
    PB_TRY(pb_compressor_write(writer->compressor, pb_tar_zeros, sizeof pb_tar_zeros));
    PB_TRY(pb_compressor_finish(writer->compressor, layer));
    PB_TRY(pb_tar_sink_finish(&writer->unpacker));
    return pb_new_blob_commit(&writer->blob, writer->store, &layer->digest);
}
