/* A container's kept entries move to its front, the rest becomes zeros, and its header gets the
 * lower size. */
#include "gpu/fatbin.h"
#include "gpu/prune.h"

enum { BLOCK_SIZE = 256 << 10 };

typedef struct {
    pb_bytes whole;
    bool is_kept;
} piece;

typedef PB_LIST(piece) pieces;

static void pieces_release(pieces *list)
{
    free(list->items);
}

/* The ranges may overlap, so the bytes go through a buffer. */
static int move_down(const pb_pruning *pruning, const uint8_t *to, pb_bytes from)
{
    PB_AUTO_FREE void *block = pb_resize(NULL, BLOCK_SIZE);
    for (size_t done = 0; to != from.data && done < from.size; done += BLOCK_SIZE) {
        size_t part = PB_MIN(from.size - done, BLOCK_SIZE);
        if (pread(pruning->fd, block, part, from.data + done - pruning->mapped.data) !=
            (ssize_t)part)
            return pb_fail_errno("cannot read it");
        PB_TRY(pb_pruning_put(pruning, to + done, block, part));
    }
    return 0;
}

/* A container keeps one entry, so that the driver's error stays "no binary for this GPU". */
static bool choose(pb_pruning *pruning, pb_bytes body, pieces *list)
{
    size_t smallest = 0, kept = 0;
    for (pb_fatbin_entry one; body.size;) {
        if (pb_fatbin_next_entry(&body, &one) < 0)
            return pb_error_clear(), false;
        bool is_kept = !*one.name || pb_pruning_count_entry(pruning, one.name, one.whole.size) ||
                       pb_after(one.name, "lto_");
        PB_PUSH(*list, (piece){one.whole, is_kept});
        kept += is_kept;
        smallest = one.whole.size < list->items[smallest].whole.size ? list->count - 1 : smallest;
    }
    if (!kept && list->count)
        list->items[smallest].is_kept = true;
    return true;
}

static int prune_container(pb_pruning *pruning, const uint8_t *header, pb_bytes body)
{
    PB_AUTO(pieces) list = {0};
    if (!choose(pruning, body, &list))
        return 0;
    uint64_t size = 0;
    PB_EACH (one, list) {
        if (one->is_kept && pruning->writes)
            PB_TRY(move_down(pruning, body.data + size, one->whole));
        size += one->is_kept ? one->whole.size : 0;
    }
    pruning->dropped += body.size - size;
    if (!pruning->writes || size == body.size)
        return 0;
    return pb_pruning_zero(pruning, body.data + size, body.size - size)
               ?: pb_pruning_put(pruning, header + PB_FATBIN_SIZE_AT, &(uint64_t){htole64(size)},
                                 8);
}

int pb_prune_fatbins(pb_pruning *pruning, pb_bytes bytes)
{
    for (bytes = pb_bytes_after_padding(bytes, 0); bytes.size;) {
        const uint8_t *header = bytes.data;
        pb_bytes body;
        if (pb_fatbin_next_container(&bytes, &body) < 0)
            return pb_error_clear(), 0;
        PB_TRY(prune_container(pruning, header, body));
    }
    return 0;
}
