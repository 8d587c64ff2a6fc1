#include "gpu/fatbin.h"

#include "gpu/mapping.h"

#include <lz4.h>
#include <zstd.h>

enum { CONTAINER_HEADER = 16, ENTRY_HEADER = 48 };
enum { KIND_PTX = 1, KIND_CUBIN = 2, KIND_LTO = 8 };
enum { FLAG_LZ4 = 0x2000, FLAG_ZSTD = 0x8000, FLAG_SPECIFIC = 0x100000, FLAG_FAMILY = 0x200000 };
enum { LARGEST_STUB = 64 << 10, STUBS_REMEMBERED = 64 };

int pb_fatbin_next_container(pb_bytes *bytes, pb_bytes *body)
{
    uint64_t header = pb_bytes_number(*bytes, 6, 2),
             size = pb_bytes_number(*bytes, PB_FATBIN_SIZE_AT, 8);
    if (!pb_bytes_start_with(*bytes, PB_FATBIN_MAGIC) || header < CONTAINER_HEADER ||
        !pb_bytes_hold(*bytes, header, size))
        return pb_fail("a CUDA fatbin is cut short, or of an unknown form");
    *body = pb_bytes_part(*bytes, header, size);
    *bytes = pb_bytes_after_padding(*bytes, header + size);
    return 0;
}

int pb_fatbin_next_entry(pb_bytes *body, pb_fatbin_entry *next)
{
    pb_mapping_advance(body->data);
    uint64_t header = pb_bytes_number(*body, 4, 4), size = pb_bytes_number(*body, 8, 8);
    if (header < ENTRY_HEADER || !pb_bytes_hold(*body, header, size))
        return pb_fail("an entry of a CUDA fatbin is cut short");
    pb_bytes fields = pb_bytes_part(*body, 0, header);
    *next = (pb_fatbin_entry){"",
                              pb_bytes_number(fields, 40, 8),
                              pb_bytes_number(fields, 16, 4),
                              pb_bytes_number(fields, 56, 8),
                              pb_bytes_part(*body, 0, header + size),
                              pb_bytes_part(*body, header, size)};
    uint64_t kind = pb_bytes_number(fields, 0, 2);
    const char *prefix = kind == KIND_CUBIN ? "sm"
                         : kind == KIND_PTX ? "compute"
                         : kind == KIND_LTO ? "lto"
                                            : NULL;
    if (prefix)
        snprintf(next->name, sizeof next->name, "%s_%u%s", prefix,
                 (unsigned)pb_bytes_number(fields, 28, 4),
                 next->flags & FLAG_SPECIFIC ? "a"
                 : next->flags & FLAG_FAMILY ? "f"
                                             : "");
    *body = pb_bytes_part(*body, header + size, body->size - header - size);
    return 0;
}

static bool ptx_has_function(pb_bytes text)
{
    return pb_bytes_contain(text, ".entry") || pb_bytes_contain(text, ".func");
}

/* A link step, or a source file without kernels, leaves a stub for nvcc's default arch. An entry
 * counts as code unless it is known to be such a stub. */
static bool is_stub(const pb_fatbin_entry *one)
{
    bool compressed = one->flags & (FLAG_LZ4 | FLAG_ZSTD);
    pb_bytes plain = one->payload, packed = pb_bytes_part(plain, 0, one->compressed_size);
    if (pb_after(one->name, "lto_") || (compressed ? one->plain_size : plain.size) > LARGEST_STUB)
        return false;
    uint8_t buffer[LARGEST_STUB];
    if (one->flags & FLAG_ZSTD)
        plain =
            (pb_bytes){buffer, ZSTD_decompress(buffer, sizeof buffer, packed.data, packed.size)};
    else if (compressed)
        plain = (pb_bytes){buffer, LZ4_decompress_safe((const char *)packed.data, (char *)buffer,
                                                       (int)packed.size, sizeof buffer)};
    if (plain.size > LARGEST_STUB)
        return false;
    if (pb_after(one->name, "compute_"))
        return pb_bytes_contain(plain, ".target") && !ptx_has_function(plain);
    return pb_bytes_contain(plain, ".shstrtab") && !pb_bytes_contain(plain, ".text.");
}

/* A large library has thousands of stubs, and few that differ. */
typedef struct {
    pb_bytes payloads[STUBS_REMEMBERED];
    size_t count;
} known_stubs;

static bool is_known_or_new_stub(const pb_fatbin_entry *one, known_stubs *known)
{
    for (size_t i = 0; i < PB_MIN(known->count, STUBS_REMEMBERED); i++)
        if (known->payloads[i].size == one->payload.size &&
            memcmp(known->payloads[i].data, one->payload.data, one->payload.size) == 0)
            return true;
    if (!is_stub(one))
        return false;
    known->payloads[known->count++ % STUBS_REMEMBERED] = one->payload;
    return true;
}

static int read_container(pb_bytes body, json_t *file, known_stubs *stubs)
{
    PB_AUTO(pb_strings) names = {0};
    pb_fatbin_entry one;
    for (pb_bytes rest = body; rest.size;) {
        PB_TRY(pb_fatbin_next_entry(&rest, &one));
        if (*one.name)
            pb_strings_add(&names, one.name);
    }
    if (pb_container_is_known(file, &names))
        return 0;
    for (pb_bytes rest = body; rest.size && pb_fatbin_next_entry(&rest, &one) == 0;)
        if (*one.name && !is_known_or_new_stub(&one, stubs)) {
            pb_container_add(file, &names);
            break;
        }
    return 0;
}

int pb_read_fatbins(pb_bytes bytes, json_t *file)
{
    known_stubs stubs = {0};
    pb_bytes body;
    for (bytes = pb_bytes_after_padding(bytes, 0); bytes.size;)
        PB_TRY(pb_fatbin_next_container(&bytes, &body) ?: read_container(body, file, &stubs));
    return 0;
}

int pb_read_ptx(pb_bytes bytes, json_t *file)
{
    const char *line = memmem(bytes.data, bytes.size, "\n.target", strlen("\n.target"));
    if (!line || !ptx_has_function(bytes))
        return 0;
    size_t left = (const char *)bytes.data + bytes.size - line;
    PB_AUTO_FREE char *text = pb_copy_n(line, PB_MIN(left, 64));
    char target[8];
    PB_AUTO(pb_strings) names = {0};
    if (sscanf(text, " .target sm_%7[0-9af]", target) == 1)
        pb_strings_addf(&names, "compute_%s", target);
    pb_container_add(file, &names);
    return 0;
}
