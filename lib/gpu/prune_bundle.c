/* A bundle's dropped entries leave its table, and their bytes become zeros. A compressed bundle is
 * compressed again, into the front of its place. */
#include "gpu/bundle.h"
#include "gpu/prune.h"

#include <nettle/md5.h>
#include <zstd.h>

enum { BLOCK_SIZE = 256 << 10, ZSTD_LEVEL = 9, WINDOW_LOG = 25, LARGEST_WINDOW_LOG = 31 };
/* Each entry is checked for overlap with all the others, so their number is limited. */
enum { MOST_ENTRIES = 256 };

PB_DEFINE_CLEANUP(ZSTD_DCtx, ZSTD_freeDCtx)
PB_DEFINE_CLEANUP(ZSTD_CCtx, ZSTD_freeCCtx)

typedef struct {
    pb_buffer table; /* as long as the old one */
    PB_LIST(pb_bundle_entry) dropped;
    uint64_t dropped_size;
} edit;

static void edit_release(edit *self)
{
    pb_buffer_release(&self->table);
    free(self->dropped.items);
}

/* For a compressed bundle, the entry's share of it. */
static uint64_t stored_size(const pb_bundle *bundle, uint64_t size)
{
    return bundle->plain_size
               ? (uint64_t)((double)size / (double)bundle->plain_size * (double)bundle->packed.size)
               : size;
}

static bool overlaps_another(const pb_bundle *bundle, const pb_bundle_entry *entry)
{
    PB_EACH (other, bundle->entries)
        if (other != entry && other->size && other->offset < entry->offset + entry->size &&
            entry->offset < other->offset + other->size)
            return true;
    return false;
}

/* A bundle keeps one device entry, so that the runtime's error stays "no binary for this GPU". */
static void choose(pb_pruning *pruning, const pb_bundle *bundle, edit *self)
{
    const pb_bundle_entry *spared = NULL;
    PB_AUTO_FREE bool *is_dead = pb_alloc(bundle->entries.count + 1);
    uint64_t table_size = strlen(PB_BUNDLE_MAGIC) + 8;
    bool serves = false;
    PB_EACH (entry, bundle->entries) {
        table_size += entry->row.size;
        if (!*entry->target)
            continue;
        bool is_useful =
            pb_pruning_count_entry(pruning, entry->target, stored_size(bundle, entry->size));
        is_dead[entry - bundle->entries.items] = !is_useful;
        serves |= is_useful;
        spared = !spared || entry->size < spared->size ? entry : spared;
    }
    PB_AUTO(pb_buffer) rows = {0};
    PB_EACH (entry, bundle->entries) {
        if (is_dead[entry - bundle->entries.items] && (serves || entry != spared) &&
            entry->offset >= table_size && !overlaps_another(bundle, entry)) {
            PB_PUSH(self->dropped, *entry);
            self->dropped_size += entry->size;
        } else {
            pb_buffer_add(&rows, entry->row.data, entry->row.size);
        }
    }
    pb_buffer_printf(&self->table, PB_BUNDLE_MAGIC);
    pb_buffer_add(&self->table, &(uint64_t){htole64(bundle->entries.count - self->dropped.count)},
                  8);
    pb_buffer_add(&self->table, pb_buffer_text(&rows), rows.size);
    while (self->table.size < table_size)
        pb_buffer_add(&self->table, "", 1);
}

/* `block` holds the plain bundle from `at` on. */
static void apply_to_block(const edit *self, uint8_t *block, uint64_t at, size_t size)
{
    if (at < self->table.size)
        memcpy(block, self->table.data + at, PB_MIN(self->table.size - at, size));
    PB_EACH (entry, self->dropped) {
        uint64_t from = PB_MAX(entry->offset, at),
                 to = PB_MIN(entry->offset + entry->size, at + size);
        if (from < to)
            memset(block + (from - at), 0, to - from);
    }
}

static bool compress_block(ZSTD_CCtx *packer, ZSTD_inBuffer input, bool is_last,
                           ZSTD_outBuffer *output)
{
    size_t left = 1;
    while ((is_last ? left : input.size - input.pos) && output->pos < output->size)
        if (ZSTD_isError(left = ZSTD_compressStream2(packer, output, &input,
                                                     is_last ? ZSTD_e_end : ZSTD_e_continue)))
            return false;
    return output->pos < output->size;
}

/* Returns false if the stream is damaged, or would not be smaller. The header's hash is the start
 * of the plain bundle's MD5. */
static bool compress_again(const pb_bundle *bundle, const edit *self, ZSTD_outBuffer *output,
                           uint8_t hash[8])
{
    PB_OWNED(ZSTD_DCtx) *unpacker = ZSTD_createDCtx();
    PB_OWNED(ZSTD_CCtx) *packer = ZSTD_createCCtx();
    ZSTD_DCtx_setParameter(unpacker, ZSTD_d_windowLogMax, LARGEST_WINDOW_LOG);
    ZSTD_CCtx_setParameter(packer, ZSTD_c_compressionLevel, ZSTD_LEVEL);
    ZSTD_CCtx_setParameter(packer, ZSTD_c_enableLongDistanceMatching, 1);
    ZSTD_CCtx_setParameter(packer, ZSTD_c_windowLog, WINDOW_LOG);
    ZSTD_CCtx_setPledgedSrcSize(packer, bundle->plain_size);
    PB_AUTO_FREE uint8_t *block = pb_resize(NULL, BLOCK_SIZE);
    struct md5_ctx md5;
    md5_init(&md5);
    ZSTD_inBuffer input = {bundle->packed.data, bundle->packed.size};
    for (uint64_t at = 0; at < bundle->plain_size;) {
        ZSTD_outBuffer plain = {block, PB_MIN(bundle->plain_size - at, BLOCK_SIZE)};
        if (ZSTD_isError(ZSTD_decompressStream(unpacker, &plain, &input)) || !plain.pos)
            return false;
        apply_to_block(self, block, at, plain.pos);
        md5_update(&md5, plain.pos, block);
        at += plain.pos;
        if (!compress_block(packer, (ZSTD_inBuffer){block, plain.pos}, at == bundle->plain_size,
                            output))
            return false;
    }
    uint8_t digest[MD5_DIGEST_SIZE];
    md5_digest(&md5, sizeof digest, digest);
    memcpy(hash, digest, 8);
    return true;
}

/* The freed space becomes a skippable zstd frame, so the bundle keeps its size. Version 1 is left
 * alone: it has no size field, so its end could no longer be found. */
static int prune_compressed(pb_pruning *pruning, const pb_bundle *bundle, const edit *self)
{
    uint32_t filler[] = {htole32(ZSTD_MAGIC_SKIPPABLE_START), 0};
    if (bundle->method != PB_BUNDLE_ZSTD || bundle->version == 1 ||
        bundle->packed.size > UINT32_MAX)
        return 0;
    if (!pruning->writes)
        return pruning->dropped += stored_size(bundle, self->dropped_size), 0;
    PB_AUTO_FREE void *packed = pb_resize(NULL, bundle->packed.size);
    ZSTD_outBuffer output = {packed,
                             bundle->packed.size - PB_MIN(bundle->packed.size, sizeof filler)};
    uint8_t hash[8];
    if (!compress_again(bundle, self, &output, hash))
        return 0;
    const uint8_t *place = bundle->packed.data, *rest = place + output.pos;
    size_t saved = output.size - output.pos;
    filler[1] = htole32(saved);
    pruning->dropped += saved;
    PB_TRY(pb_pruning_put(pruning, place - sizeof hash, hash, sizeof hash));
    PB_TRY(pb_pruning_put(pruning, place, packed, output.pos));
    return pb_pruning_put(pruning, rest, filler, sizeof filler)
               ?: pb_pruning_zero(pruning, rest + sizeof filler, saved);
}

static int prune_plain(pb_pruning *pruning, const uint8_t *start, const edit *self)
{
    pruning->dropped += self->dropped_size;
    if (!pruning->writes)
        return 0;
    PB_EACH (entry, self->dropped)
        PB_TRY(pb_pruning_zero(pruning, start + entry->offset, entry->size));
    return pb_pruning_put(pruning, start, self->table.data, self->table.size);
}

int pb_prune_bundles(pb_pruning *pruning, pb_bytes bytes)
{
    for (uint64_t size = 0; (bytes = pb_bytes_after_padding(bytes, size)).size;) {
        PB_AUTO(pb_bundle) bundle = {0};
        PB_AUTO(edit) self = {0};
        if (pb_bundle_read(bytes, &bundle) < 0 || bundle.entries.count > MOST_ENTRIES)
            return pb_error_clear(), 0;
        size = bundle.size;
        choose(pruning, &bundle, &self);
        if (self.dropped.count)
            PB_TRY(bundle.version ? prune_compressed(pruning, &bundle, &self)
                                  : prune_plain(pruning, bytes.data, &self));
    }
    return 0;
}
