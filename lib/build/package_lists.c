#include "build/package_lists.h"

#include "sandbox/boundary.h"

#include <fnmatch.h>
#include <nettle/base64.h>
#include <nettle/md5.h>
#include <nettle/sha2.h>

enum { LONGEST_LIST = 256 << 20, MD5_COLUMNS = 2 * MD5_DIGEST_SIZE + 2 };

typedef enum { NO_LIST, RECORD, MD5SUMS, NAMES } list_kind;

typedef struct {
    const char *root;
    json_t *files;
    pb_strings *changed;
} list_update;

static list_kind kind_of(const char *path)
{
    return pb_ends_with(path, ".dist-info/RECORD")                           ? RECORD
           : fnmatch("var/lib/dpkg/info/*.md5sums", path, FNM_PATHNAME) == 0 ? MD5SUMS
           : fnmatch("var/lib/dpkg/info/*.list", path, FNM_PATHNAME) == 0    ? NAMES
                                                                             : NO_LIST;
}

bool pb_is_package_list(const char *path)
{
    return kind_of(path) != NO_LIST;
}

static int add_checksum(pb_buffer *text, list_kind kind, int fd, const char *path)
{
    struct md5_ctx md5;
    struct sha256_ctx sha256;
    md5_init(&md5);
    sha256_init(&sha256);
    uint8_t block[64 << 10], digest[SHA256_DIGEST_SIZE];
    for (ssize_t size; (size = read(fd, block, sizeof block));) {
        if (size < 0)
            return pb_fail_errno("cannot read /%s", path);
        kind == RECORD ? sha256_update(&sha256, size, block) : md5_update(&md5, size, block);
    }
    if (kind == MD5SUMS) {
        md5_digest(&md5, MD5_DIGEST_SIZE, digest);
        for (size_t i = 0; i < MD5_DIGEST_SIZE; i++)
            pb_buffer_printf(text, "%02x", digest[i]);
        return 0;
    }
    sha256_digest(&sha256, sizeof digest, digest);
    char encoded[BASE64_ENCODE_LENGTH(sizeof digest)];
    struct base64_encode_ctx base64;
    base64url_encode_init(&base64);
    size_t length = base64_encode_update(&base64, encoded, sizeof digest, digest);
    char rest[BASE64_ENCODE_FINAL_LENGTH];
    base64_encode_final(&base64, rest);
    pb_buffer_printf(text, "sha256=%.*s%c", (int)length, encoded, *rest);
    return 0;
}

/* A RECORD's row is PATH,CHECKSUM,SIZE, and a path with a comma or a quote in it is quoted. */
static const char *end_of_path(const char *row)
{
    const char *size = strrchr(row, ',');
    return size ? memrchr(row, ',', size - row) : NULL;
}

char *pb_package_list_path(const char *list, const char *row)
{
    if (kind_of(list) != RECORD)
        return pb_path_inside(kind_of(list) == MD5SUMS ? row + strnlen(row, MD5_COLUMNS) : row);
    const char *end = end_of_path(row);
    if (!end)
        return NULL;
    PB_AUTO(pb_buffer) path = {0};
    pb_buffer_printf(&path, "%s/../../", *row == '/' ? "a/b" : list);
    for (const char *c = row; c < end; c++)
        if (*c != '"' || (c > row && *++c == '"'))
            pb_buffer_add(&path, c, 1);
    return pb_path_clean(path.data);
}

char *pb_package_list_owner(const char *list)
{
    list_kind kind = kind_of(list);
    PB_AUTO_FREE char *folder = pb_path_parent(list);
    const char *name = pb_path_name(kind == RECORD ? folder : list);
    const char *end = kind == RECORD ? strchr(name, '-') : strchr(name, ':') ?: strrchr(name, '.');
    return pb_copy_n(name, end - name);
}

/* Appends the updated row to `text`. */
static int update_row(const list_update *self, const char *list, const char *row, pb_buffer *text)
{
    list_kind kind = kind_of(list);
    PB_AUTO_FREE char *named = pb_package_list_path(list, row);
    PB_AUTO_FREE char *merged = pb_path_join("usr", named ?: "");
    const char *path = json_object_get(self->files, named) || kind == RECORD ? named : merged;
    json_t *file = json_object_get(self->files, path);
    PB_AUTO_CLOSE int fd = file ? pb_boundary_open_in(self->root, path) : -1;
    if (file) {
        PB_AUTO_FREE char *package = pb_package_list_owner(list);
        pb_json_set_text(file, "package", package);
    }
    if (file && fd < 0)
        return 0;
    if (!file || kind == NAMES)
        return pb_buffer_printf(text, "%s\n", row), 0;
    pb_buffer_add(text, row, kind == RECORD ? end_of_path(row) + 1 - row : 0);
    PB_TRY(add_checksum(text, kind, fd, path));
    pb_buffer_printf(text, "%s\n", kind == RECORD ? strrchr(row, ',') : row + MD5_COLUMNS - 2);
    return 0;
}

static int update_list(const pb_entry *entry, void *context)
{
    const list_update *self = context;
    if (!S_ISREG(entry->status.st_mode) || !pb_is_package_list(entry->path))
        return 0;
    PB_AUTO(pb_buffer) old = {0};
    PB_AUTO(pb_buffer) text = {0};
    PB_TRY(pb_entry_read(entry, LONGEST_LIST, &old));
    PB_AUTO(pb_strings) rows = pb_split(pb_buffer_text(&old), "\n");
    PB_EACH (row, rows)
        PB_TRY(update_row(self, entry->path, *row, &text));
    if (pb_equal(pb_buffer_text(&old), pb_buffer_text(&text)))
        return 0;
    pb_strings_add(self->changed, entry->path);
    PB_AUTO_CLOSE int fd =
        openat(entry->parent, entry->name, O_WRONLY | O_TRUNC | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 ? pb_fail_errno("cannot write /%s", entry->path)
                  : pb_write_all(fd, pb_buffer_text(&text), text.size, entry->path);
}

int pb_package_lists_update(const char *root, json_t *files, pb_strings *changed)
{
    return pb_tree_walk(root, update_list, NULL, &(list_update){root, files, changed});
}
