#include "oci/output_job.h"

#include "core/progress.h"
#include "core/user_files.h"
#include "oci/tar.h"

/* The content is `text`, or else the rest of `fd`. */
static int archive_file(const pb_staged_file *archive, const char *name, uint64_t size,
                        const char *text, int fd)
{
    PB_AUTO(pb_buffer) header = {0};
    pb_tar_add_header(&header, &(pb_tar_entry){name, .type = REGTYPE, 0644, .size = size});
    PB_TRY(pb_write_all(archive->fd, header.data, header.size, archive->path));
    PB_TRY(text ? pb_write_all(archive->fd, text, size, archive->path)
                : pb_copy_bytes(fd, archive->fd, archive->path));
    pb_progress_advance(size);
    return pb_write_all(archive->fd, pb_tar_zeros, pb_tar_padding(size), archive->path);
}

static int archive_json(const pb_staged_file *archive, const char *name, json_t *taken)
{
    PB_AUTO_FREE char *text = pb_json_compact(taken);
    json_decref(taken);
    return archive_file(archive, name, strlen(text), text, -1);
}

static json_t *with_tag(const char *name)
{
    return json_sprintf("%s%s", name, strchr(pb_path_name(name), ':') ? "" : ":latest");
}

static json_t *docker_manifest(const pb_finished_image *image, const pb_location *output)
{
    json_t *layers = json_array();
    PB_EACH (layer, image->layers)
        json_array_append_new(layers,
                              json_sprintf("blobs/sha256/%s", pb_digest_hex(&layer->digest)));
    json_t *names = json_pack("[o]", with_tag(output->tag ?: image->name));
    PB_EACH (name, output->more_tags)
        json_array_append_new(names, with_tag(*name));
    return json_pack("[{s:s+, s:o, s:o}]", "Config", "blobs/sha256/",
                     pb_digest_hex(&image->config.digest), "RepoTags", names, "Layers", layers);
}

/* A docker-archive is a layout with one more file, as `docker save` writes it today. */
int pb_output_to_archive(pb_output_job *self, const pb_location *output)
{
    PB_TRY(pb_output_for_each_blob(self, pb_output_fetch_blob));
    PB_AUTO(pb_task) task;
    pb_task_begin(&task, "output", "writing %s", output->path);
    PB_AUTO(pb_staged_file) archive = {0};
    PB_TRY(pb_user_file_open(&archive, output->path));
    PB_TRY(archive_file(&archive, "oci-layout", strlen(PB_LAYOUT_MARKER), PB_LAYOUT_MARKER, -1));
    json_t *entries = json_pack("[o]", pb_output_entry_new(self->image, self->tag));
    PB_EACH (tag, output->more_tags)
        json_array_append_new(entries, pb_output_entry_new(self->image, *tag));
    PB_TRY(archive_json(&archive, "index.json",
                        json_pack("{s:i, s:s, s:o}", "schemaVersion", 2, "mediaType", PB_INDEX_TYPE,
                                  "manifests", entries)));
    if (output->kind == PB_AT_DOCKER_ARCHIVE)
        PB_TRY(archive_json(&archive, "manifest.json", docker_manifest(self->image, output)));
    PB_EACH (blob, self->blobs) {
        PB_TRY(pb_store_check_old_blob(self->image->store, &blob->digest));
        PB_AUTO_FREE char *name = pb_format("blobs/sha256/%s", pb_digest_hex(&blob->digest));
        PB_AUTO_FREE char *path = pb_store_blob_path(self->image->store, &blob->digest);
        PB_AUTO_CLOSE int fd = pb_file_open(path, O_RDONLY);
        PB_TRY(fd);
        PB_TRY(archive_file(&archive, name, blob->size, NULL, fd));
    }
    PB_TRY(pb_write_all(archive.fd, pb_tar_zeros, sizeof pb_tar_zeros, output->path));
    return pb_staged_file_commit(&archive);
}
