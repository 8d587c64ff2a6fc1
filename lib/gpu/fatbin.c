/* NVIDIA documents no layout. These offsets hold for the output of nvcc 13, and for the libraries
 * of CUDA 11 to 13. */
#include "gpu/container.h"

#include <lz4.h>
#include <zstd.h>

enum { CONTAINER_HEADER = 16, ENTRY_HEADER = 48 };
enum { KIND_PTX = 1, KIND_CUBIN = 2, KIND_LTO = 8 };
enum { FLAG_LZ4 = 0x2000, FLAG_ZSTD = 0x8000, FLAG_SPECIFIC = 0x100000, FLAG_FAMILY = 0x200000 };
enum { LARGEST_STUB = 64 << 10, STUBS_REMEMBERED = 64 };

typedef struct {
    unsigned kind, number;
    uint64_t flags, compressed_size, plain_size;
    pb_bytes payload;
} entry;

/* Moves `body` past the entry. */
static int next_entry(pb_bytes *body, entry *next)
{
    uint64_t header = pb_bytes_number(*body, 4, 4), size = pb_bytes_number(*body, 8, 8);
    if (header < ENTRY_HEADER || !pb_bytes_hold(*body, header, size))
        return pb_fail("an entry of a CUDA fatbin is cut short");
    pb_bytes fields = pb_bytes_part(*body, 0, header);
    *next = (entry){pb_bytes_number(fields, 0, 2),  pb_bytes_number(fields, 28, 4),
                    pb_bytes_number(fields, 40, 8), pb_bytes_number(fields, 16, 4),
                    pb_bytes_number(fields, 56, 8), pb_bytes_part(*body, header, size)};
    *body = pb_bytes_part(*body, header + size, body->size - header - size);
    return 0;
}

static bool ptx_has_function(pb_bytes text)
{
    return pb_bytes_contain(text, ".entry") || pb_bytes_contain(text, ".func");
}

/* A link step, or a source file without kernels, leaves a stub for nvcc's default arch. Whatever
 * cannot be shown to be one is code. */
static bool is_stub(const entry *one)
{
    bool compressed = one->flags & (FLAG_LZ4 | FLAG_ZSTD);
    pb_bytes plain = one->payload, packed = pb_bytes_part(plain, 0, one->compressed_size);
    if (one->kind == KIND_LTO || (compressed ? one->plain_size : plain.size) > LARGEST_STUB)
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
    if (one->kind == KIND_PTX)
        return pb_bytes_contain(plain, ".target") && !ptx_has_function(plain);
    return pb_bytes_contain(plain, ".shstrtab") && !pb_bytes_contain(plain, ".text.");
}

/* A large library has thousands of stubs, and few that differ. */
typedef struct {
    pb_bytes payloads[STUBS_REMEMBERED];
    size_t count;
} known_stubs;

static bool is_known_or_new_stub(const entry *one, known_stubs *known)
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

static const char *prefix_of(const entry *one)
{
    return one->kind == KIND_CUBIN ? "sm"
           : one->kind == KIND_PTX ? "compute"
           : one->kind == KIND_LTO ? "lto"
                                   : NULL;
}

static int read_container(pb_bytes body, json_t *file, known_stubs *stubs)
{
    PB_AUTO(pb_strings) names = {0};
    entry one;
    for (pb_bytes rest = body; rest.size;) {
        PB_TRY(next_entry(&rest, &one));
        if (prefix_of(&one))
            pb_strings_addf(&names, "%s_%u%s", prefix_of(&one), one.number,
                            one.flags & FLAG_SPECIFIC ? "a"
                            : one.flags & FLAG_FAMILY ? "f"
                                                      : "");
    }
    if (pb_container_is_known(file, &names))
        return 0;
    for (pb_bytes rest = body; rest.size && next_entry(&rest, &one) == 0;)
        if (prefix_of(&one) && !is_known_or_new_stub(&one, stubs)) {
            pb_container_add(file, &names);
            break;
        }
    return 0;
}

int pb_read_fatbins(pb_bytes bytes, json_t *file)
{
    known_stubs stubs = {0};
    for (bytes = pb_bytes_after_padding(bytes, 0); bytes.size;) {
        uint64_t header = pb_bytes_number(bytes, 6, 2), size = pb_bytes_number(bytes, 8, 8);
        if (!pb_bytes_start_with(bytes, PB_FATBIN_MAGIC) || header < CONTAINER_HEADER ||
            !pb_bytes_hold(bytes, header, size))
            return pb_fail("a CUDA fatbin is cut short, or of an unknown form");
        PB_TRY(read_container(pb_bytes_part(bytes, header, size), file, &stubs));
        bytes = pb_bytes_after_padding(bytes, header + size);
    }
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
