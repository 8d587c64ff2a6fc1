#include "oci/tar_stream.h"

#include "core/file.h"

#include <isa-l/igzip_lib.h>

enum { BLOCK_SIZE = 1 << 20, MAGIC_SIZE = 4 };

static int hash_blocks(void *context)
{
    pb_tar_stream *stream = context;
    const void *data;
    for (size_t size; (size = pb_relay_borrow(&stream->to_hasher, &data));)
        pb_hasher_add(&stream->hasher, data, size);
    return 0;
}

static void stop_hashing(pb_tar_stream *stream)
{
    if (stream->hashing.running)
        pb_relay_close(&stream->to_hasher);
    pb_helper_join(&stream->hashing);
}

void pb_tar_stream_release(pb_tar_stream *stream)
{
    stop_hashing(stream);
    pb_archive_cleanup(&stream->other);
    pb_close_descriptor(&stream->fd);
    free(stream->gzip);
    ZSTD_freeDStream(stream->zstd);
    free((void *)stream->input.src);
    free(stream->output);
    free(stream->earlier_output);
    pb_hasher_release(&stream->hasher);
}

static la_ssize_t read_for_libarchive(pb_archive *unused, void *context, const void **data)
{
    pb_tar_stream *stream = context;
    return pb_read_growing(stream->fd, (void *)(*data = stream->input.src), BLOCK_SIZE,
                           stream->growing);
}

int pb_tar_stream_start(pb_tar_stream *stream)
{
    stream->input.src = pb_resize(NULL, BLOCK_SIZE);
    stream->output = pb_resize(NULL, BLOCK_SIZE);
    stream->earlier_output = pb_resize(NULL, BLOCK_SIZE);
    char magic[MAGIC_SIZE + 1] = "";
    if (pb_read_growing(stream->fd, magic, MAGIC_SIZE, stream->growing) < 0 ||
        lseek(stream->fd, 0, SEEK_SET) < 0)
        return pb_fail_errno("cannot read the layer");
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
        stream->damaged = archive_read_open(stream->other, stream, NULL, read_for_libarchive,
                                            NULL) != ARCHIVE_OK ||
                          archive_read_next_header(stream->other, &entry) != ARCHIVE_OK;
    }
    stream->to_hasher = PB_RELAY_INITIALIZER;
    return pb_helper_start(&stream->hashing, hash_blocks, stream);
}

static ssize_t inflate_some(pb_tar_stream *stream)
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

static ssize_t unzstd_some(pb_tar_stream *stream)
{
    ZSTD_outBuffer output = {stream->output, BLOCK_SIZE};
    size_t result = ZSTD_decompressStream(stream->zstd, &output, &stream->input);
    stream->between_frames = result == 0;
    return ZSTD_isError(result) ? -1 : (ssize_t)output.pos;
}

static ssize_t decompress_some(pb_tar_stream *stream)
{
    for (;;) {
        if (stream->input.pos == stream->input.size) {
            ssize_t size =
                pb_read_growing(stream->fd, (void *)stream->input.src, BLOCK_SIZE, stream->growing);
            if (size < 0 || (!size && stream->between_frames))
                return size;
            stream->input = (ZSTD_inBuffer){stream->input.src, size};
        }
        ssize_t size = stream->gzip ? inflate_some(stream) : unzstd_some(stream);
        if (size || (!stream->input.size && !stream->between_frames))
            return size ?: -1;
    }
}

size_t pb_tar_stream_read(pb_tar_stream *stream, const void **data)
{
    uint8_t *block = stream->earlier_output;
    stream->earlier_output = stream->output;
    *data = stream->output = block;
    ssize_t size = stream->damaged ? -1
                   : stream->other ? archive_read_data(stream->other, block, BLOCK_SIZE)
                                   : decompress_some(stream);
    if ((stream->damaged = size < 0))
        return 0;
    pb_relay_lend(&stream->to_hasher, block, size);
    return size;
}

bool pb_tar_stream_finish(pb_tar_stream *stream, pb_digest *diff_id)
{
    for (const void *unused; pb_tar_stream_read(stream, &unused);)
        continue;
    stop_hashing(stream);
    pb_digest actual = pb_hasher_finish(&stream->hasher);
    if (stream->damaged || (*diff_id->text && !pb_digest_equal(&actual, diff_id)))
        return false;
    *diff_id = actual;
    return true;
}
