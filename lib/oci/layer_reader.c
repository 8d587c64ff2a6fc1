#include "oci/layer_reader.h"

#include "core/process.h"
#include "oci/compressor.h"
#include "oci/tar_stream.h"
#include "source/download.h"

static int open_blob(pb_tar_stream *stream, const pb_store *store, const pb_layer *layer)
{
    PB_AUTO_FREE char *path = pb_store_blob_path(store, &layer->digest);
    PB_TRY(stream->fd = pb_file_open(path, O_RDONLY));
    return pb_tar_stream_start(stream);
}

static int finish_or_drop(pb_tar_stream *stream, const pb_store *store, const pb_layer *layer,
                          pb_digest *diff_id)
{
    if (pb_tar_stream_finish(stream, diff_id))
        return 0;
    PB_TRY(pb_store_check_blob(store, &layer->digest));
    return pb_fail("the layer %.12s is damaged, or is not what its image's config says",
                   pb_digest_hex(&layer->digest));
}

/* This thread decompresses, and another reads the entries. */
static int feed(pb_tar_stream *stream, pb_entries_reader *read_entries, void *context)
{
    pb_tar_sink sink;
    PB_TRY(pb_tar_sink_start(&sink, read_entries, context));
    const void *data;
    for (size_t size;
         (size = pb_tar_stream_read(stream, &data)) && pb_relay_lend(&sink.relay, data, size);)
        pb_progress_advance(size);
    return pb_tar_sink_finish(&sink);
}

int pb_layer_read(const pb_store *store, const pb_layer *layer, pb_entries_reader *read_entries,
                  void *context)
{
    PB_AUTO(pb_tar_stream) stream = {-1};
    PB_TRY(open_blob(&stream, store, layer));
    int result = feed(&stream, read_entries, context);
    pb_digest expected = layer->diff_id;
    PB_TRY(finish_or_drop(&stream, store, layer, &expected));
    return result < 0 ? pb_context("layer %.12s", pb_digest_hex(&layer->digest)) : 0;
}

typedef struct {
    pb_origin *origin;
    const pb_layer *layer;
    atomic_bool running;
} pull;

static int run_pull(void *context)
{
    pull *self = context;
    int result = pb_origin_fetch_layer(self->origin, self->layer);
    self->running = false;
    return result;
}

/* Unpacks the download's file as it grows. The diff_id checks the result, so a download that
 * restarts only wastes the head start. */
static bool unpack_during(const pull *download, char *dir)
{
    const pb_layer *layer = download->layer;
    PB_AUTO_FREE char *path = pb_download_partial(download->origin->store->blobs, &layer->digest);
    PB_AUTO(pb_tar_stream) stream = {-1, &download->running};
    while (download->running && (stream.fd = open(path, O_RDONLY | O_CLOEXEC)) < 0)
        usleep(1000);
    pb_digest expected = layer->diff_id;
    return stream.fd >= 0 && pb_tar_stream_start(&stream) == 0 &&
           feed(&stream, pb_unpack_layer_entries, dir) == 0 &&
           pb_tar_stream_finish(&stream, &expected);
}

static int pull_and_unpack(pb_origin *origin, const pb_layer *layer, char *dir)
{
    pull download = {origin, layer, true};
    pb_helper helper;
    PB_TRY(pb_helper_start(&helper, run_pull, &download));
    bool unpacked = unpack_during(&download, dir);
    pb_error_clear();
    PB_TRY(pb_helper_join(&helper));
    if (unpacked)
        return 0;
    PB_TRY(pb_tree_remove(dir) ?: pb_make_directories(dir));
    return pb_layer_read(origin->store, layer, pb_unpack_layer_entries, dir);
}

int pb_layer_unpack_into_store(const pb_store *store, const pb_layer *layer, pb_origin *origin,
                               const char *step)
{
    PB_AUTO(pb_task) task;
    pb_task_begin(&task, step, "unpacking layer %.12s", pb_digest_hex(&layer->digest));
    PB_AUTO_CLOSE int lock = pb_store_lock_key(store, &layer->diff_id);
    PB_TRY(lock);
    if (pb_store_has_tree(store, &layer->diff_id))
        return 0;
    PB_AUTO(pb_scratch) tree = {0};
    PB_TRY(pb_scratch_make(&tree, store->work.path));
    PB_TRY(origin && !pb_store_has_blob(store, &layer->digest, layer->size)
               ? pull_and_unpack(origin, layer, tree.path)
               : pb_layer_read(store, layer, pb_unpack_layer_entries, tree.path));
    return pb_store_put_tree(store, &layer->diff_id, tree.path);
}

int pb_layer_recompress(const pb_store *store, const pb_layer *layer, pb_compression compression,
                        pb_layer *result)
{
    PB_AUTO(pb_tar_stream) stream = {-1};
    PB_TRY(open_blob(&stream, store, layer));
    PB_AUTO(pb_new_blob) blob = {0};
    PB_TRY(pb_new_blob_open(&blob, store));
    PB_OWNED(pb_compressor) *compressor = pb_compressor_new(blob.fd, compression, pb_core_count());
    const void *data;
    for (size_t size; (size = pb_tar_stream_read(&stream, &data));)
        PB_TRY(pb_compressor_write(compressor, data, size));
    pb_digest expected = layer->diff_id;
    PB_TRY(finish_or_drop(&stream, store, layer, &expected));
    PB_TRY(pb_compressor_finish(compressor, result));
    return pb_new_blob_commit(&blob, store, &result->digest);
}

static int read_nothing(pb_archive *archive, void *context)
{
    return 0;
}

int pb_layer_examine(const pb_store *store, pb_layer *layer)
{
    PB_AUTO(pb_tar_stream) stream = {-1};
    PB_TRY(open_blob(&stream, store, layer));
    PB_TRY(feed(&stream, read_nothing, NULL));
    PB_TRY(finish_or_drop(&stream, store, layer, &layer->diff_id));
    layer->compression = stream.compression;
    layer->size = lseek(stream.fd, 0, SEEK_END);
    return 0;
}
