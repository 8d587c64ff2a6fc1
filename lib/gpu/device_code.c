#include "gpu/device_code.h"

#include "gpu/elf_file.h"
#include "gpu/mapping.h"

#include <ar.h>
#include <archive_entry.h>

enum { MAGIC_SIZE = 32 };

PB_DEFINE_CLEANUP(FILE, fclose)

typedef int container_reader(pb_bytes bytes, json_t *file);

static container_reader *reader_for(pb_bytes start, const char *path)
{
    if (pb_bytes_start_with(start, ELFMAG))
        return pb_read_elf;
    if (pb_bytes_start_with(start, PB_FATBIN_MAGIC))
        return pb_read_fatbins;
    /* The zero in the version's high byte tells this short magic from plain text. */
    if (pb_bytes_start_with(start, PB_BUNDLE_MAGIC) ||
        (pb_bytes_start_with(start, PB_COMPRESSED_BUNDLE_MAGIC) && !pb_bytes_number(start, 5, 1)))
        return pb_read_bundles;
    return start.size && pb_ends_with(path, ".ptx") ? pb_read_ptx : NULL;
}

/* A wheel's own wheels are not opened, which bounds the nesting. */
static bool is_wheel(pb_bytes start, const char *path)
{
    return pb_bytes_start_with(start, "PK") && pb_ends_with(path, ".whl") &&
           !strstr(path, ".whl!/");
}

static bool may_hold_code(pb_bytes start, const char *path)
{
    return reader_for(start, path) || pb_bytes_start_with(start, ARMAG) || is_wheel(start, path);
}

static void scan_object(const pb_scan *scan, pb_bytes bytes, const char *path)
{
    container_reader *read_containers = reader_for(bytes, path);
    PB_AUTO_JSON json_t *file = json_object();
    pb_json_set_text(file, "path", path);
    if (read_containers && read_containers(bytes, file) < 0)
        pb_json_set_text(file, "damaged", pb_error_message());
    if (json_object_get(file, "containers") || json_object_get(file, "external") ||
        json_object_get(file, "damaged"))
        json_array_append(scan->files, file);
    PB_AUTO(pb_strings) needed = {0};
    if (scan->libraries && read_containers == pb_read_elf && !strstr(path, "!/"))
        pb_elf_needed_libraries(bytes, scan->platform, &needed);
    PB_EACH (name, needed)
        if (!json_object_get(scan->libraries, *name))
            pb_json_set_text(scan->libraries, *name, path);
}

static void scan_static_archive(const pb_scan *scan, int fd, const char *path)
{
    elf_version(EV_CURRENT);
    PB_OWNED(Elf) *archive = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    for (Elf_Cmd command = ELF_C_READ_MMAP; archive && command != ELF_C_NULL;) {
        PB_OWNED(Elf) *member = elf_begin(fd, command, archive);
        const Elf_Arhdr *header = elf_getarhdr(member);
        pb_bytes bytes = {0};
        if (header && (bytes.data = (const uint8_t *)elf_rawfile(member, &bytes.size))) {
            PB_AUTO_FREE char *name = pb_format("%s!/%s", path, header->ar_name);
            scan_object(scan, bytes, name);
        }
        command = elf_next(member);
    }
}

static void scan_wheel(const pb_scan *scan, int fd, const char *path)
{
    int result = pb_scan_archive(scan, fd, path);
    if (result == 0)
        return;
    json_t *file = json_object();
    pb_json_set_text(file, "path", path);
    pb_json_set_text(file, "damaged", result > 0 ? "it is not a zip file" : pb_error_message());
    json_array_append_new(scan->files, file);
}

bool pb_scan_knows(int fd, const char *path)
{
    uint8_t magic[MAGIC_SIZE];
    ssize_t length = pread(fd, magic, sizeof magic, 0);
    return length > 0 && may_hold_code((pb_bytes){magic, length}, path);
}

int pb_scan_file(const pb_scan *scan, int fd, const char *path)
{
    uint8_t magic[MAGIC_SIZE];
    ssize_t length = pread(fd, magic, sizeof magic, 0);
    if (length < 0)
        return pb_fail_errno("cannot read %s", path);
    pb_bytes start = {magic, length};
    if (is_wheel(start, path))
        scan_wheel(scan, fd, path);
    if (pb_bytes_start_with(start, ARMAG))
        scan_static_archive(scan, fd, path);
    if (!reader_for(start, path))
        return 0;
    PB_AUTO(pb_mapping) mapping = {0};
    PB_TRY(pb_mapping_open(&mapping, fd, path));
    scan_object(scan, mapping.bytes, path);
    return 0;
}

typedef struct {
    const pb_scan *scan;
    const char *shown_as;
} tree_scan;

static int scan_entry(const pb_entry *entry, void *context)
{
    const tree_scan *self = context;
    if (!S_ISREG(entry->status.st_mode))
        return 0;
    PB_AUTO_CLOSE int fd = pb_entry_open(entry);
    PB_TRY(fd);
    PB_AUTO_FREE char *path = pb_path_join(self->shown_as, entry->path);
    return pb_scan_file(self->scan, fd, path);
}

int pb_scan_tree(const pb_scan *scan, const char *dir, const char *shown_as)
{
    return pb_tree_walk(dir, scan_entry, NULL, &(tree_scan){scan, shown_as});
}

int pb_scan_member(const pb_scan *scan, pb_archive *archive, const char *path)
{
    uint8_t block[64 << 10];
    la_ssize_t size = archive_read_data(archive, block, MAGIC_SIZE);
    if (size >= 0 && !may_hold_code((pb_bytes){block, size}, path))
        return 0;
    PB_OWNED(FILE) *copy = tmpfile();
    if (!copy)
        return pb_fail_errno("cannot make a temporary file");
    for (; size > 0; size = archive_read_data(archive, block, sizeof block))
        PB_TRY(pb_write_all(fileno(copy), block, size, "a temporary file"));
    return size < 0 ? pb_archive_failure(archive) : pb_scan_file(scan, fileno(copy), path);
}

static int scan_members(const pb_scan *scan, pb_archive *archive, const char *path)
{
    struct archive_entry *entry;
    for (int result; (result = archive_read_next_header(archive, &entry)) != ARCHIVE_EOF;) {
        if (result < ARCHIVE_WARN)
            return pb_archive_failure(archive);
        PB_AUTO_FREE char *name = pb_format("%s!/%s", path, archive_entry_pathname(entry) ?: "?");
        PB_TRY(pb_scan_member(scan, archive, name));
    }
    return 0;
}

int pb_scan_archive(const pb_scan *scan, int fd, const char *path)
{
    PB_OWNED(pb_archive) *archive = archive_read_new();
    archive_read_support_filter_all(archive);
    archive_read_support_format_tar(archive);
    archive_read_support_format_zip(archive);
    if (lseek(fd, 0, SEEK_SET) < 0 || archive_read_open_fd(archive, fd, 1 << 20) != ARCHIVE_OK)
        return 1;
    return scan_members(scan, archive, path) < 0 ? pb_context("%s", path) : 0;
}
