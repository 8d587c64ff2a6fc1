#include "oci/layer_reader.h"

#include "core/process.h"
#include "core/progress.h"
#include "oci/compressor.h"
#include "source/unpack.h"

#include <isa-l/igzip_lib.h>
#include <zstd.h>

enum { BLOCK_SIZE = 256 << 10 };

typedef struct {
    int fd;
    char *path;
    pb_compression compression;
    struct inflate_state *gzip;
    ZSTD_DStream *zstd;
    pb_archive *other;
    ZSTD_inBuffer input;
    uint8_t *output;
    bool between_frames, damaged;
    pb_hasher hasher;
} tar_stream;

static void tar_stream_release(tar_stream *stream)
{
    pb_archive_cleanup(&stream->other);
    pb_close_descriptor(&stream->fd);
    free(stream->path);
    free(stream->gzip);
    ZSTD_freeDStream(stream->zstd);
    free((void *)stream->input.src);
    free(stream->output);
    pb_hasher_release(&stream->hasher);
}

static int tar_stream_open(tar_stream *stream, const pb_store *store, const pb_digest *digest)
{
    stream->path = pb_store_blob_path(store, digest);
    PB_TRY(stream->fd = pb_file_open(stream->path, O_RDONLY));
    stream->input.src = pb_alloc(BLOCK_SIZE);
    stream->output = pb_alloc(BLOCK_SIZE);
    char magic[5] = "";
    if (pread(stream->fd, magic, 4, 0) < 0)
        return pb_fail_errno("cannot read %s", stream->path);
    if (pb_after(magic, "\x1f\x8b")) {
        stream->compression = PB_GZIP;
        stream->gzip = pb_alloc(sizeof *stream->gzip);
        stream->between_frames = true;
    } else if (pb_equal(magic, "\x28\xb5\x2f\xfd") || pb_equal(magic + 1, "\x2a\x4d\x18")) {
        stream->compression = PB_ZSTD;
        stream->zstd = ZSTD_createDStream();
    } else {
        stream->other = archive_read_new();
        archive_read_support_filter_all(stream->other);
        archive_read_support_format_raw(stream->other);
        struct archive_entry *entry;
        if (archive_read_open_fd(stream->other, stream->fd, BLOCK_SIZE) != ARCHIVE_OK ||
            archive_read_next_header(stream->other, &entry) != ARCHIVE_OK)
            return pb_archive_failure(stream->other);
    }
    return 0;
}

static ssize_t inflate_some(tar_stream *stream)
{
    struct inflate_state *state = stream->gzip;
    if (stream->between_frames) {
        isal_inflate_init(state);
        state->crc_flag = ISAL_GZIP;
    }
    state->next_in = (uint8_t *)stream->input.src + stream->input.pos;
    state->avail_in = stream->input.size - stream->input.pos;
    state->next_out = stream->output;
    state->avail_out = BLOCK_SIZE;
    int result = isal_inflate(state);
    stream->input.pos = stream->input.size - state->avail_in;
    stream->between_frames = state->block_state == ISAL_BLOCK_FINISH;
    return result == ISAL_DECOMP_OK ? (ssize_t)(BLOCK_SIZE - state->avail_out) : -1;
}

static ssize_t unzstd_some(tar_stream *stream)
{
    ZSTD_outBuffer output = {stream->output, BLOCK_SIZE};
    size_t result = ZSTD_decompressStream(stream->zstd, &output, &stream->input);
    stream->between_frames = result == 0;
    return ZSTD_isError(result) ? -1 : (ssize_t)output.pos;
}

static ssize_t decompress_some(tar_stream *stream)
{
    for (;;) {
        if (stream->input.pos == stream->input.size) {
            ssize_t size = read(stream->fd, (void *)stream->input.src, BLOCK_SIZE);
            if (size < 0 || (!size && stream->between_frames))
                return size;
            stream->input = (ZSTD_inBuffer){stream->input.src, size};
        }
        ssize_t size = stream->gzip ? inflate_some(stream) : unzstd_some(stream);
        if (size || (!stream->input.size && !stream->between_frames))
            return size ?: -1;
    }
}

/* Has the shape of libarchive's read callback. */
static la_ssize_t tar_stream_read(pb_archive *unused, void *context, const void **data)
{
    tar_stream *stream = context;
    ssize_t size = stream->other ? archive_read_data(stream->other, stream->output, BLOCK_SIZE)
                                 : decompress_some(stream);
    *data = stream->output;
    stream->damaged |= size < 0;
    if (size > 0)
        pb_hasher_add(&stream->hasher, stream->output, size);
    return size;
}

/* Reads to the end, and compares with `diff_id` or fills it in. */
static int tar_stream_finish(tar_stream *stream, pb_digest *diff_id)
{
    const void *data;
    while (!stream->damaged && tar_stream_read(NULL, stream, &data) > 0)
        continue;
    pb_digest actual = pb_hasher_finish(&stream->hasher);
    if (!stream->damaged && (!*diff_id->text || pb_digest_equal(&actual, diff_id))) {
        *diff_id = actual;
        return 0;
    }
    unlink(stream->path);
    return pb_fail("the layer %.12s is damaged, or is not what its image's config says\n"
                   "  it is now out of the cache; run the command again",
                   pb_path_name(stream->path));
}

static la_ssize_t read_counted(pb_archive *archive, void *stream, const void **data)
{
    la_ssize_t size = tar_stream_read(archive, stream, data);
    pb_progress_advance(PB_MAX(size, 0));
    return size;
}

static int open_tar(pb_archive *archive, tar_stream *stream)
{
    archive_read_support_format_tar(archive);
    int result = archive_read_open(archive, stream, NULL, read_counted, NULL);
    return result == ARCHIVE_OK ? 0 : pb_fail("this is not a tar archive");
}

int pb_layer_read(const pb_store *store, const pb_layer *layer,
                  int (*read_entries)(pb_archive *archive, void *context), void *context)
{
    PB_AUTO(tar_stream) stream = {-1};
    PB_TRY(tar_stream_open(&stream, store, &layer->digest));
    PB_OWNED(pb_archive) *archive = archive_read_new();
    int result = open_tar(archive, &stream);
    if (result == 0)
        result = read_entries(archive, context);
    pb_digest expected = layer->diff_id;
    PB_TRY(tar_stream_finish(&stream, &expected));
    return result < 0 ? pb_context("layer %.12s", pb_digest_hex(&layer->digest)) : 0;
}

static int unpack_entries(pb_archive *archive, void *dir)
{
    return pb_unpack(archive, dir, &(pb_unpack_options){.image = true, .layer = true});
}

int pb_layer_unpack_into_store(const pb_store *store, const pb_layer *layer, const char *step)
{
    if (pb_store_has_tree(store, &layer->diff_id))
        return 0;
    PB_AUTO(pb_task) task;
    pb_task_begin(&task, step, "unpacking layer %.12s", pb_digest_hex(&layer->digest));
    PB_AUTO_CLOSE int claim = pb_store_claim(store, &layer->diff_id);
    PB_TRY(claim);
    if (pb_store_has_tree(store, &layer->diff_id))
        return 0;
    PB_AUTO(pb_scratch) tree = {0};
    PB_TRY(pb_scratch_make(&tree, store->work.path));
    PB_TRY(pb_layer_read(store, layer, unpack_entries, tree.path));
    return pb_store_put_tree(store, &layer->diff_id, tree.path);
}

int pb_layer_recompress(const pb_store *store, const pb_layer *layer, pb_compression compression,
                        pb_layer *result)
{
    PB_AUTO(tar_stream) stream = {-1};
    PB_TRY(tar_stream_open(&stream, store, &layer->digest));
    PB_AUTO(pb_new_blob) blob = {0};
    PB_TRY(pb_new_blob_open(&blob, store));
    PB_OWNED(pb_compressor) *compressor = pb_compressor_new(blob.fd, compression, pb_core_count());
    const void *data;
    for (ssize_t size; (size = tar_stream_read(NULL, &stream, &data)) > 0;)
        PB_TRY(pb_compressor_write(compressor, data, size));
    pb_digest expected = layer->diff_id;
    PB_TRY(tar_stream_finish(&stream, &expected));
    PB_TRY(pb_compressor_finish(compressor, result));
    return pb_new_blob_commit(&blob, store, &result->digest);
}

int pb_layer_examine(const pb_store *store, pb_layer *layer)
{
    PB_AUTO(tar_stream) stream = {-1};
    PB_TRY(tar_stream_open(&stream, store, &layer->digest));
    PB_OWNED(pb_archive) *archive = archive_read_new();
    PB_TRY(open_tar(archive, &stream));
    PB_TRY(tar_stream_finish(&stream, &layer->diff_id));
    layer->compression = stream.compression;
    layer->size = lseek(stream.fd, 0, SEEK_END);
    return 0;
}
