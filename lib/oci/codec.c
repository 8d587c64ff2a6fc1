#include "oci/codec.h"

#include <isa-l/igzip_lib.h>
#include <zstd.h>

/* ISA-L's level 3 has a different match finder for each instruction set, and level 2 has one. */
enum { GZIP_LEVEL = 2, ZSTD_LEVEL = 3, PRIMER_SIZE = 16 };

typedef struct {
    struct isal_zstream stream;
    uint8_t level_buffer[ISAL_DEF_LVL2_DEFAULT];
} deflater;

/* With no history, ISA-L lets the address of its stream into its hash table, and about one chunk
 * in ten thousand then differs from run to run. So the first bytes are stored as they are, and
 * given to it as history. */
static size_t deflate_chunk(deflater *state, const uint8_t *input, size_t size, uint8_t *output)
{
    uint8_t primer = (uint8_t)PB_MIN(size, PRIMER_SIZE);
    const uint8_t stored_header[] = {0, primer, 0, (uint8_t)~primer, 0xff};
    size_t used =
        (uint8_t *)mempcpy(mempcpy(output, stored_header, sizeof stored_header), input, primer) -
        output;
    if (size == primer)
        return used;
    struct isal_zstream *stream = &state->stream;
    isal_deflate_init(stream);
    stream->level = GZIP_LEVEL;
    stream->level_buf = state->level_buffer;
    stream->level_buf_size = sizeof state->level_buffer;
    stream->flush = FULL_FLUSH;
    isal_deflate_set_dict(stream, (uint8_t *)input, primer);
    stream->next_in = (uint8_t *)input + primer;
    stream->avail_in = size - primer;
    stream->next_out = output + used;
    stream->avail_out = PB_CHUNK_BOUND - used;
    bool whole = isal_deflate(stream) == COMP_OK && !stream->avail_in && stream->avail_out;
    return whole ? used + stream->total_out : 0;
}

size_t pb_codec_compress(pb_codec *codec, const uint8_t *input, size_t size,
                         uint8_t output[PB_CHUNK_BOUND])
{
    if (!codec->state)
        codec->state =
            codec->compression == PB_GZIP ? pb_alloc(sizeof(deflater)) : ZSTD_createCCtx();
    if (codec->compression == PB_GZIP)
        return deflate_chunk(codec->state, input, size, output);
    size_t result =
        ZSTD_compressCCtx(codec->state, output, PB_CHUNK_BOUND, input, size, ZSTD_LEVEL);
    return ZSTD_isError(result) ? 0 : result;
}

void pb_codec_release(pb_codec *codec)
{
    if (codec->compression == PB_GZIP)
        free(codec->state);
    else
        ZSTD_freeCCtx(codec->state);
    codec->state = NULL;
}
