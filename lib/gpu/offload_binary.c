/* The offload binaries of Clang's new driver. Version 1 has one entry. Version 2 has several, and
 * gives the size of each value in an entry's table of strings. */
#include "gpu/container.h"

enum { NEWEST_VERSION = 2, ENTRY_SIZE = 40, ONLY_METADATA = 1, LONGEST_STRING = 256 };

static char *string_at(pb_bytes binary, uint64_t place, uint64_t size)
{
    uint64_t offset = pb_bytes_number(binary, place, 8);
    pb_bytes rest = pb_bytes_part(binary, offset, binary.size - offset);
    return pb_copy_n((const char *)rest.data, PB_MIN(PB_MIN(rest.size, size), LONGEST_STRING));
}

/* `budget` is how many more rows of strings the binary has room for. */
static int read_entry(pb_bytes binary, uint64_t version, uint64_t entry, uint64_t *budget,
                      pb_strings *names)
{
    uint64_t width = version == 1 ? 16 : 24, at = pb_bytes_number(binary, entry + 8, 8);
    uint64_t count = pb_bytes_number(binary, entry + 16, 8);
    if (!pb_bytes_hold(binary, entry, ENTRY_SIZE) || count > *budget ||
        !pb_bytes_hold(binary, at, count * width))
        return pb_fail("an offload binary is cut short");
    *budget -= count;
    if (version > 1 && pb_bytes_number(binary, entry + 4, 4) & ONLY_METADATA)
        return 0;
    for (; count; count--, at += width) {
        PB_AUTO_FREE char *key = string_at(binary, at, LONGEST_STRING);
        PB_AUTO_FREE char *value = string_at(
            binary, at + 8, version == 1 ? LONGEST_STRING : pb_bytes_number(binary, at + 16, 8));
        PB_AUTO_FREE char *id = pb_format("-%s", value);
        if (pb_equal(key, "arch"))
            pb_bundle_id_add(names, id);
    }
    return 0;
}

int pb_read_offload_binaries(pb_bytes bytes, json_t *file)
{
    PB_AUTO(pb_strings) names = {0};
    for (uint64_t size = 0; (bytes = pb_bytes_after_padding(bytes, size)).size;) {
        pb_bytes binary = pb_bytes_part(bytes, 0, size = pb_bytes_number(bytes, 8, 8));
        if (!pb_bytes_start_with(binary, "\x10\xff\x10\xad"))
            return pb_fail("an offload binary is cut short, or of an unknown form");
        uint64_t version = pb_bytes_number(binary, 4, 4), entry = pb_bytes_number(binary, 16, 8);
        if (version < 1 || version > NEWEST_VERSION)
            return pb_fail("an offload binary has version %ju, which this release cannot read",
                           (uintmax_t)version);
        uint64_t budget = binary.size / 16;
        for (uint64_t count = version == 1 ? 1 : pb_bytes_number(binary, 24, 8); count;
             count--, entry += ENTRY_SIZE)
            PB_TRY(read_entry(binary, version, entry, &budget, &names));
    }
    pb_container_add(file, &names);
    return 0;
}
