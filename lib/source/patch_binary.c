/* git's binary changes: the new content, or a delta from the old, deflated and in base 85. */
#define OPENSSL_SUPPRESS_DEPRECATED /* EVP would put all of OpenSSL into the node's program */
#include "source/patch_internal.h"

#include "core/digest.h"

#include <openssl/sha.h>
#include <zlib.h>

static int damaged(void)
{
    return pb_fail("its binary change is damaged"), pb_hint(PB_CAUSE_DAMAGED);
}

/* A letter gives the number of bytes, and each five digits after it give four. */
static bool decode_line(const char *line, pb_buffer *bytes)
{
    static const char digits[] =
        PB_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ" PB_LOWER "!#$%&()*+-;<=>?@^_`{|}~";
    long left =
        strchr(digits, *line) && pb_only(line, digits) ? strchr(digits, *line) - digits - 9 : 0;
    if (left < 1 || left > 52 || (long)strlen(++line) != (left + 3) / 4 * 5)
        return false;
    for (; left > 0; left -= 4) {
        uint32_t word = 0;
        for (int i = 0; i < 5; i++)
            word = word * 85 + (uint32_t)(strchr(digits, *line++) - digits);
        const uint8_t four[] = {word >> 24, word >> 16, word >> 8, word};
        pb_buffer_add(bytes, four, PB_MIN(left, 4));
    }
    return true;
}

static int inflate_lines(pb_span rest, uLongf size, pb_buffer *content)
{
    PB_AUTO(pb_buffer) deflated = {0};
    for (;;) {
        PB_AUTO_FREE char *line = pb_span_text(pb_span_take_line(&rest));
        if (!*line)
            break;
        if (!decode_line(line, &deflated))
            return damaged();
    }
    if (size > PB_PATCHED_FILE_LIMIT)
        return pb_fail("its binary change is larger than the limit of 1 GiB");
    PB_AUTO_FREE Bytef *bytes = pb_alloc(size + 1);
    uLongf room = size + 1;
    if (uncompress(bytes, &room, (const Bytef *)pb_buffer_text(&deflated), deflated.size) != Z_OK ||
        room != size)
        return damaged();
    pb_buffer_add(content, bytes, size);
    return 0;
}

typedef struct {
    const uint8_t *at, *end;
    bool is_cut;
} reader;

static size_t take_byte(reader *delta)
{
    delta->is_cut |= delta->at == delta->end;
    return delta->is_cut ? 0 : *delta->at++;
}

static size_t take_size(reader *delta)
{
    size_t size = 0, byte = 0x80;
    for (int shift = 0; byte & 0x80 && shift < 56; shift += 7)
        size |= ((byte = take_byte(delta)) & 0x7f) << shift;
    return size;
}

/* Each bit of `present` says whether that byte of the number is stored. */
static size_t take_sparse(reader *delta, size_t present)
{
    size_t number = 0;
    for (int shift = 0; present; present >>= 1, shift += 8)
        number |= present & 1 ? take_byte(delta) << shift : 0;
    return number;
}

static int apply_delta(const pb_buffer *text, pb_span old, pb_buffer *result)
{
    const uint8_t *start = (const uint8_t *)pb_buffer_text(text);
    reader delta = {start, start + text->size};
    size_t old_size = take_size(&delta), new_size = take_size(&delta);
    if (old_size != old.size || new_size > PB_PATCHED_FILE_LIMIT)
        return damaged();
    while (delta.at < delta.end && result->size <= new_size) {
        size_t code = take_byte(&delta);
        if (code & 0x80) {
            size_t offset = take_sparse(&delta, code & 0xf);
            size_t size = take_sparse(&delta, code >> 4 & 7) ?: 0x10000;
            if (offset + size > old.size)
                return damaged();
            pb_buffer_add(result, old.data + offset, size);
        } else if (code && code <= (size_t)(delta.end - delta.at)) {
            pb_buffer_add(result, delta.at, code);
            delta.at += code;
        } else {
            return damaged();
        }
    }
    return delta.is_cut || result->size != new_size ? damaged() : 0;
}

/* A repository names its blobs by SHA-1 or by SHA-256. */
static bool has_id(pb_span content, const char *id)
{
    PB_AUTO_FREE char *header = pb_format("blob %zu", content.size);
    uint8_t sum[SHA_DIGEST_LENGTH];
    SHA_CTX state;
    SHA1_Init(&state);
    SHA1_Update(&state, header, strlen(header) + 1);
    SHA1_Update(&state, content.data, content.size);
    SHA1_Final(sum, &state);
    PB_AUTO(pb_buffer) hex = {0};
    for (size_t i = 0; i < sizeof sum; i++)
        pb_buffer_printf(&hex, "%02x", sum[i]);
    pb_hasher hasher = {0};
    pb_hasher_printf(&hasher, "%s", header);
    pb_hasher_add(&hasher, content.data, content.size);
    pb_digest longer = pb_hasher_finish(&hasher);
    return id && *id && (pb_after(hex.data, id) || pb_after(pb_digest_hex(&longer), id));
}

int pb_binary_apply(const pb_file_diff *file, pb_span old, pb_buffer *result)
{
    if (!file->creates && !has_id(old, file->old_id))
        return pb_fail("it is not the binary file that the patch was made from"),
               pb_hint(PB_CAUSE_MOVED_ON);
    if (file->deletes)
        return 0;
    pb_span rest = file->binary;
    PB_AUTO_FREE char *method = pb_span_text(pb_span_take_line(&rest));
    const char *literal = pb_after(method, "literal "),
               *size = literal ?: pb_after(method, "delta ");
    if (!size)
        return damaged();
    PB_AUTO(pb_buffer) delta = {0};
    PB_TRY(inflate_lines(rest, strtoul(size, NULL, 10), literal ? result : &delta));
    return literal ? 0 : apply_delta(&delta, old, result);
}
