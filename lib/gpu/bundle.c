/* Clang's offload bundles, plain and compressed. */
#include "gpu/bundle.h"

#include "gpu/mapping.h"

#include <zlib.h>
#include <zstd.h>

enum { LONGEST_ID = 256, LARGEST_WINDOW_LOG = 31 };

PB_DEFINE_CLEANUP(ZSTD_DStream, ZSTD_freeDStream)

/* Targets hold dashes, and old ids lack a part of the triple, so dashes cannot be counted. */
static const char *target_of(const char *id)
{
    const char *dash = strstr(id, "-gfx") ?: strstr(id, "-amdgcnspirv") ?: strstr(id, "-sm_");
    return dash && !pb_after(id, "host-") ? dash + 1 : "";
}

void pb_bundle_id_add(pb_strings *names, const char *id)
{
    if (*target_of(id))
        pb_strings_add(names, target_of(id));
}

void pb_bundle_release(pb_bundle *bundle)
{
    free(bundle->entries.items);
}

/* `start` need only hold the table of a bundle of up to `limit` bytes. */
static int read_table(pb_bytes start, uint64_t limit, pb_bundle *bundle)
{
    uint64_t at = bundle->size = strlen(PB_BUNDLE_MAGIC) + 8;
    if (!pb_bytes_start_with(start, PB_BUNDLE_MAGIC) || start.size < at)
        return pb_fail("an offload bundle is of an unknown form");
    for (uint64_t count = pb_bytes_number(start, at - 8, 8); count; count--) {
        uint64_t offset = pb_bytes_number(start, at, 8), length = pb_bytes_number(start, at + 8, 8);
        pb_bytes id = pb_bytes_part(start, at + 24, pb_bytes_number(start, at + 16, 8));
        if (!id.size || id.size > LONGEST_ID ||
            (length && !pb_bytes_hold((pb_bytes){.size = limit}, offset, length)))
            return pb_fail("an offload bundle is cut short");
        PB_AUTO_FREE char *text = pb_copy_n((const char *)id.data, id.size);
        pb_bundle_entry entry = {"", offset, length, pb_bytes_part(start, at, 24 + id.size)};
        snprintf(entry.target, sizeof entry.target, "%s", length ? target_of(text) : "");
        PB_PUSH(bundle->entries, entry);
        at += entry.row.size;
        bundle->size = PB_MAX(bundle->size, PB_MAX(at, length ? offset + length : 0));
    }
    return 0;
}

/* These decompress the start into `table`, and return its size. With `end`, they also find the size
 * of the compressed stream. */
static size_t unzstd_start(pb_bytes packed, uint8_t *table, uint64_t *end)
{
    PB_OWNED(ZSTD_DStream) *stream = ZSTD_createDStream();
    ZSTD_DCtx_setParameter(stream, ZSTD_d_windowLogMax, LARGEST_WINDOW_LOG);
    ZSTD_outBuffer output = {table, PB_BUNDLE_TABLE_LIMIT};
    ZSTD_decompressStream(stream, &output, &(ZSTD_inBuffer){packed.data, packed.size});
    if (end)
        *end = ZSTD_findFrameCompressedSize(packed.data, packed.size);
    return output.pos;
}

static size_t inflate_start(pb_bytes packed, uint8_t *table, uint64_t *end)
{
    z_stream stream = {(uint8_t *)packed.data, PB_MIN(packed.size, UINT32_MAX), .next_out = table,
                       PB_BUNDLE_TABLE_LIMIT};
    inflateInit(&stream);
    int result = inflate(&stream, Z_NO_FLUSH);
    size_t filled = stream.total_out;
    uint8_t discarded[64 << 10];
    while (end && result == Z_OK) {
        stream.next_out = discarded;
        stream.avail_out = sizeof discarded;
        result = inflate(&stream, Z_NO_FLUSH);
    }
    if (end)
        *end = result == Z_STREAM_END ? stream.total_in : UINT64_MAX;
    inflateEnd(&stream);
    return filled;
}

/* Version 1 has no total size, and version 3 has sizes of 64 bits. */
static int read_compressed(pb_bytes bytes, pb_bundle *bundle)
{
    uint64_t version = pb_bytes_number(bytes, 4, 2), method = pb_bytes_number(bytes, 6, 2);
    if (version < 1 || version > 3 || method > PB_BUNDLE_ZSTD)
        return pb_fail("a compressed offload bundle has version %ju and method %ju, which this "
                       "release cannot read",
                       (uintmax_t)version, (uintmax_t)method);
    size_t width = version == 3 ? 8 : 4, header = 16 + (version == 1 ? 1 : 2) * width;
    uint64_t packed_size = (version == 1 ? bytes.size : pb_bytes_number(bytes, 8, width)) - header;
    size_t filled = (method == PB_BUNDLE_ZLIB ? inflate_start : unzstd_start)(
        pb_bytes_part(bytes, header, packed_size), bundle->start,
        version == 1 ? &packed_size : NULL);
    if (!filled || !pb_bytes_hold(bytes, header, packed_size))
        return pb_fail("a compressed offload bundle is cut short");
    bundle->version = version;
    bundle->method = method;
    bundle->plain_size = pb_bytes_number(bytes, header - 8 - width, width);
    bundle->packed = pb_bytes_part(bytes, header, packed_size);
    PB_TRY(read_table((pb_bytes){bundle->start, filled}, bundle->plain_size, bundle));
    bundle->size = header + packed_size;
    return 0;
}

int pb_bundle_read(pb_bytes bytes, pb_bundle *bundle)
{
    pb_mapping_advance(bytes.data);
    return pb_bytes_start_with(bytes, PB_COMPRESSED_BUNDLE_MAGIC)
               ? read_compressed(bytes, bundle)
               : read_table(bytes, bytes.size, bundle);
}

int pb_read_bundles(pb_bytes bytes, json_t *file)
{
    for (uint64_t size = 0; (bytes = pb_bytes_after_padding(bytes, size)).size;) {
        PB_AUTO(pb_bundle) bundle = {0};
        PB_AUTO(pb_strings) names = {0};
        PB_TRY(pb_bundle_read(bytes, &bundle));
        PB_EACH (entry, bundle.entries)
            if (*entry->target)
                pb_strings_add(&names, entry->target);
        pb_container_add(file, &names);
        size = bundle.size;
    }
    return 0;
}
