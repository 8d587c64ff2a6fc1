#include "oci/tar.h"

const char pb_tar_zeros[2 * PB_TAR_BLOCK];

typedef struct {
    char name[100], mode[8], uid[8], gid[8], size[12], time[12], checksum[8], type, link[100];
    char magic[6], version[2], user[32], group[32], major[8], minor[8], prefix[155], unused[12];
} ustar_header;

/* A record is "LENGTH KEY=VALUE\n", and the length counts its own digits. */
static void add_record(pb_buffer *pax, const char *key, const void *value, size_t size)
{
    size_t rest = strlen(key) + size + strlen(" =\n"), length = rest;
    while (length != rest + snprintf(NULL, 0, "%zu", length))
        length++;
    pb_buffer_printf(pax, "%zu %s=", length, key);
    pb_buffer_add(pax, value, size);
    pb_buffer_printf(pax, "\n");
}

static void put_text(char field[100], const char *text, const char *key, pb_buffer *pax)
{
    size_t length = strlen(text);
    memcpy(field, text, PB_MIN(length, 100));
    if (length > 100)
        add_record(pax, key, text, length);
}

static void put_number(char *field, size_t width, uint64_t value, const char *key, pb_buffer *pax)
{
    if (value >> 3 * (width - 1)) {
        PB_AUTO_FREE char *decimal = pb_format("%ju", (uintmax_t)value);
        add_record(pax, key, decimal, strlen(decimal));
        value = 0;
    }
    for (size_t i = width - 1; i--; value /= 8)
        field[i] = (char)('0' + value % 8);
}

void pb_tar_add_header(pb_buffer *output, const pb_tar_entry *entry)
{
    PB_AUTO(pb_buffer) pax = {0};
    ustar_header header = {.type = entry->type, .magic = TMAGIC, .version = {'0', '0'}};
    PB_AUTO_FREE char *path = pb_format("%s%s", entry->path, entry->type == DIRTYPE ? "/" : "");
    put_text(header.name, path, "path", &pax);
    put_text(header.link, entry->link ?: "", "linkpath", &pax);
    put_number(header.mode, sizeof header.mode, entry->mode & 07777, "mode", &pax);
    put_number(header.uid, sizeof header.uid, entry->uid, "uid", &pax);
    put_number(header.gid, sizeof header.gid, entry->gid, "gid", &pax);
    put_number(header.size, sizeof header.size, entry->size, "size", &pax);
    put_number(header.time, sizeof header.time, entry->time, "mtime", &pax);
    if (entry->xattrs)
        PB_EACH (xattr, *entry->xattrs) {
            PB_AUTO_FREE char *key = pb_format("SCHILY.xattr.%s", xattr->name);
            add_record(&pax, key, xattr->value.data, xattr->value.size);
        }
    if (pax.size) {
        pb_tar_add_header(output,
                          &(pb_tar_entry){"PaxHeader", .type = 'x', 0644, .size = pax.size});
        pb_buffer_add(output, pax.data, pax.size);
        pb_buffer_add(output, pb_tar_zeros, pb_tar_padding(pax.size));
    }
    memset(header.checksum, ' ', sizeof header.checksum);
    unsigned sum = 0;
    for (size_t i = 0; i < sizeof header; i++)
        sum += ((const unsigned char *)&header)[i];
    snprintf(header.checksum, sizeof header.checksum, "%06o", sum & 0777777);
    pb_buffer_add(output, &header, sizeof header);
}
