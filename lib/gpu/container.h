/* The readers of each format that holds device code. A container is what a GPU runtime picks one
 * entry from: the code of one source file, for each arch that it was built for. pb_bytes is a
 * borrowed, bounds-checked view of untrusted input. */
#pragma once

#include "core/json.h"

#include <endian.h>

typedef struct {
    const uint8_t *data;
    size_t size;
} pb_bytes;

static inline bool pb_bytes_hold(pb_bytes bytes, uint64_t offset, uint64_t size)
{
    return offset <= bytes.size && size <= bytes.size - offset;
}

/* Returns a slice, which is empty if it would reach past the end. */
static inline pb_bytes pb_bytes_part(pb_bytes bytes, uint64_t offset, uint64_t size)
{
    return pb_bytes_hold(bytes, offset, size) ? (pb_bytes){bytes.data + offset, size}
                                              : (pb_bytes){bytes.data};
}

/* What follows `offset` and any zeros after it. */
static inline pb_bytes pb_bytes_after_padding(pb_bytes bytes, uint64_t offset)
{
    while (offset < bytes.size && !bytes.data[offset])
        offset++;
    return pb_bytes_part(bytes, offset, bytes.size - offset);
}

/* A little-endian number of `width` bytes, or 0 past the end. */
static inline uint64_t pb_bytes_number(pb_bytes bytes, uint64_t offset, size_t width)
{
    uint64_t value = 0;
    if (pb_bytes_hold(bytes, offset, width))
        memcpy(&value, bytes.data + offset, width);
    return le64toh(value);
}

static inline bool pb_bytes_start_with(pb_bytes bytes, const char *magic)
{
    return bytes.size >= strlen(magic) && memcmp(bytes.data, magic, strlen(magic)) == 0;
}

static inline bool pb_bytes_contain(pb_bytes bytes, const char *text)
{
    return bytes.size && memmem(bytes.data, bytes.size, text, strlen(text));
}

#define PB_FATBIN_MAGIC "\x50\xed\x55\xba"
#define PB_BUNDLE_MAGIC "__CLANG_OFFLOAD_BUNDLE__"
#define PB_COMPRESSED_BUNDLE_MAGIC "CCOB"

/* `file` is an entry of the list in device_code.h. Containers with the same names count once. */
bool pb_container_is_known(const json_t *file, pb_strings *names);
void pb_container_add(json_t *file, pb_strings *names);

/* These add the containers that they find to `file`, and fail on damage. */
int pb_read_fatbins(pb_bytes bytes, json_t *file);
int pb_read_ptx(pb_bytes bytes, json_t *file);
int pb_read_bundles(pb_bytes bytes, json_t *file);
int pb_read_offload_binaries(pb_bytes bytes, json_t *file);
int pb_read_elf(pb_bytes bytes, json_t *file);

/* Adds the target of an id such as hipv4-amdgcn-amd-amdhsa--gfx942:xnack-, unless it is a host. */
void pb_bundle_id_add(pb_strings *names, const char *id);
