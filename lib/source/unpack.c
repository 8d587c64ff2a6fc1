#include "source/unpack.h"

#include "source/whiteout.h"
#include "source/xattr.h"

#include <archive_entry.h>
#include <locale.h>
#include <sys/xattr.h>

typedef struct {
    char *path;
    time_t time;
} folder_time;

typedef struct {
    pb_archive *archive;
    const pb_unpack_options *options;
    int root;
    int parent; /* of the last entry; most entries share it with the next */
    char *parent_path;
    PB_LIST(folder_time) folders;
} unpacker;

static void unpacker_release(unpacker *state)
{
    pb_close_descriptor(&state->root);
    pb_close_descriptor(&state->parent);
    free(state->parent_path);
    PB_EACH (folder, state->folders)
        free(folder->path);
    free(state->folders.items);
}

int pb_archive_failure(pb_archive *archive)
{
    return pb_fail("%s", archive_error_string(archive) ?: "the archive is damaged");
}

static int inner_path(const unpacker *state, const char *name, char **path)
{
    PB_AUTO_FREE char *clean = name ? pb_path_inside(name) : NULL;
    if (!clean)
        return pb_fail("the entry \"%s\" points outside the archive's folder", name ?: "");
    const char *rest = clean;
    for (int i = 0; i < state->options->strip; i++)
        rest = strchr(rest, '/') ? strchr(rest, '/') + 1 : "";
    *path = pb_copy(rest);
    return 0;
}

static int enter_parent(unpacker *state, const char *path)
{
    PB_AUTO_FREE char *parent_path = pb_path_parent(path);
    if (pb_equal(parent_path, state->parent_path))
        return 0;
    pb_close_descriptor(&state->parent);
    free(PB_STEAL(state->parent_path));
    PB_TRY(state->parent = pb_tree_open_directory(state->root, parent_path));
    state->parent_path = PB_STEAL(parent_path);
    return 0;
}

static int make_opaque(int parent, const char *name)
{
    PB_AUTO_CLOSE int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0 && fsetxattr(fd, PB_OPAQUE_XATTR, "y", 1, 0) < 0)
        return pb_fail_errno("cannot mark a folder as opaque");
    return 0;
}

/* A whiteout hides only lower layers: what this layer itself has at that name stays. */
static int write_whiteout(int parent, const char *hidden)
{
    if (pb_equal(hidden, ".wh..opq"))
        return make_opaque(parent, ".");
    if (!*hidden || pb_equal(hidden, ".") || pb_equal(hidden, ".."))
        return pb_fail("this whiteout names nothing");
    if (pb_whiteout_make(parent, hidden) == 0)
        return 0;
    return errno == EEXIST ? make_opaque(parent, hidden) : pb_fail_errno("cannot make a whiteout");
}

static int set_metadata(const unpacker *state, struct archive_entry *entry, int fd)
{
    mode_t mode = archive_entry_perm(entry);
    bool folder = archive_entry_filetype(entry) == AE_IFDIR;
    if (!state->options->image)
        return fchmod(fd, folder || (mode & 0100) ? 0755 : 0644) < 0 ? pb_fail_errno("chmod") : 0;
    uid_t uid = archive_entry_uid(entry);
    gid_t gid = archive_entry_gid(entry);
    /* Even root's must be set, since a setgid folder hands down its group. */
    if (fchown(fd, uid, gid) < 0 && folder)
        pb_folder_set_owner(fd, uid, gid);
    const char *name;
    const void *value;
    size_t size;
    archive_entry_xattr_reset(entry);
    while (archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK)
        if (pb_xattr_ships(name) && fsetxattr(fd, name, value, size, 0) < 0 && errno == ENOSPC)
            return pb_fail_errno("cannot set the attribute %s", name);
    return fchmod(fd, mode) < 0 ? pb_fail_errno("cannot set the mode") : 0;
}

static int write_folder(unpacker *state, struct archive_entry *entry, const pb_entry *place)
{
    struct stat old;
    bool replaces = fstatat(place->parent, place->name, &old, AT_SYMLINK_NOFOLLOW) == 0 &&
                    !S_ISDIR(old.st_mode);
    if (replaces && S_ISLNK(old.st_mode) && state->options->keep_symlinks)
        return 0;
    if (replaces)
        PB_TRY(pb_tree_remove_at(place->parent, place->name));
    if (mkdirat(place->parent, place->name, 0755) < 0 && errno != EEXIST)
        return pb_fail_errno("cannot make the folder");
    if (replaces && state->options->layer)
        PB_TRY(make_opaque(place->parent, place->name));
    PB_AUTO_CLOSE int fd = pb_entry_open(place);
    PB_TRY(fd);
    if (state->options->image)
        PB_PUSH(state->folders, (folder_time){pb_copy(place->path), archive_entry_mtime(entry)});
    return set_metadata(state, entry, fd);
}

static int write_file(unpacker *state, struct archive_entry *entry, const pb_entry *place)
{
    PB_AUTO_CLOSE int fd =
        openat(place->parent, place->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return pb_fail_errno("cannot create the file");
    if (!state->options->empty_files && archive_read_data_into_fd(state->archive, fd) != ARCHIVE_OK)
        return errno == ENOSPC ? pb_fail_errno("cannot write") : pb_archive_failure(state->archive);
    return set_metadata(state, entry, fd);
}

static int write_hard_link(unpacker *state, const char *name, const pb_entry *place)
{
    PB_AUTO_FREE char *target = NULL;
    PB_TRY(inner_path(state, name, &target));
    PB_AUTO_FREE char *folder = pb_path_parent(target);
    PB_AUTO_CLOSE int fd = pb_tree_open_directory(state->root, folder);
    PB_TRY(fd);
    if (linkat(fd, pb_path_name(target), place->parent, place->name, 0) < 0)
        return pb_fail_errno("cannot link to %s, which must come earlier in this archive", name);
    return 0;
}

static int write_entry(unpacker *state, struct archive_entry *entry, const char *path)
{
    PB_TRY(enter_parent(state, path));
    pb_entry place = {state->parent, pb_path_name(path), path};
    if (state->options->layer && pb_after(place.name, ".wh."))
        return write_whiteout(place.parent, place.name + strlen(".wh."));
    mode_t type = archive_entry_filetype(entry);
    if (type == AE_IFDIR)
        return write_folder(state, entry, &place);
    PB_TRY(pb_tree_remove_at(place.parent, place.name));
    if (archive_entry_hardlink(entry))
        return write_hard_link(state, archive_entry_hardlink(entry), &place);
    if (type == AE_IFREG) {
        PB_TRY(write_file(state, entry, &place));
    } else if (type == AE_IFLNK) {
        if (symlinkat(archive_entry_symlink(entry) ?: "", place.parent, place.name) < 0)
            return pb_fail_errno("cannot make the symlink");
    } else if (type == AE_IFIFO && state->options->image) {
        if (mkfifoat(place.parent, place.name, 0) < 0 ||
            fchmodat(place.parent, place.name, archive_entry_perm(entry), 0) < 0)
            return pb_fail_errno("cannot make the pipe");
    } else {
        return 0; /* a step gets its devices from the sandbox */
    }
    uid_t uid = archive_entry_uid(entry);
    gid_t gid = archive_entry_gid(entry);
    /* With a single uid this is refused, as it is for files. */
    if (type != AE_IFREG && state->options->image &&
        fchownat(place.parent, place.name, uid, gid, AT_SYMLINK_NOFOLLOW) < 0 && errno == ENOSPC)
        return pb_fail_errno("cannot set the owner");
    return pb_entry_set_time(&place, archive_entry_mtime(entry));
}

int pb_unpack(pb_archive *archive, const char *dir, const pb_unpack_options *options)
{
    PB_AUTO(unpacker) state = {archive, options, pb_file_open(dir, O_RDONLY | O_DIRECTORY), -1};
    PB_TRY(state.root);
    struct archive_entry *entry;
    for (int result; (result = archive_read_next_header(archive, &entry)) != ARCHIVE_EOF;) {
        /* It warns of names that are not in the locale's encoding, and passes their bytes on. */
        if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
            return pb_archive_failure(archive);
        PB_AUTO_FREE char *path = NULL;
        PB_TRY(inner_path(&state, archive_entry_pathname(entry), &path));
        if (*path && write_entry(&state, entry, path) < 0)
            return pb_context("%s", path);
    }
    PB_EACH (folder, state.folders)
        if (enter_parent(&state, folder->path) == 0) /* a later entry may have replaced it */
            pb_entry_set_time(&(pb_entry){state.parent, pb_path_name(folder->path), folder->path},
                              folder->time);
    return 0;
}

int pb_unpack_source(const char *file, const char *dir, int strip)
{
    PB_OWNED(pb_archive) *archive = archive_read_new();
    archive_read_support_filter_all(archive);
    archive_read_support_format_tar(archive);
    archive_read_support_format_zip(archive);
    if (archive_read_open_filename(archive, file, 1 << 20) != ARCHIVE_OK)
        return 1;
    /* libarchive drops a zip's UTF-8 names unless the locale can hold them. */
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), previous = uselocale(utf8);
    int result = pb_unpack(archive, dir, &(pb_unpack_options){.strip = strip});
    uselocale(previous);
    if (utf8)
        freelocale(utf8);
    return result;
}

static int open_tar(const char *file, pb_archive **archive)
{
    *archive = archive_read_new();
    archive_read_support_filter_gzip(*archive);
    archive_read_support_filter_bzip2(*archive);
    archive_read_support_filter_xz(*archive);
    archive_read_support_filter_zstd(*archive);
    archive_read_support_format_tar(*archive);
    return archive_read_open_filename(*archive, file, 1 << 20) == ARCHIVE_OK ? 0 : -1;
}

bool pb_is_tar(const char *file)
{
    PB_OWNED(pb_archive) *archive = NULL;
    struct archive_entry *entry;
    int result =
        open_tar(file, &archive) ? ARCHIVE_FATAL : archive_read_next_header(archive, &entry);
    /* The last filter is the file itself; a tar that is compressed twice stays packed. */
    return (result == ARCHIVE_OK || result == ARCHIVE_WARN) && archive_filter_count(archive) <= 2;
}

int pb_unpack_tar(const char *file, const char *dir)
{
    PB_OWNED(pb_archive) *archive = NULL;
    return open_tar(file, &archive) < 0
               ? pb_archive_failure(archive)
               : pb_unpack(archive, dir, &(pb_unpack_options){.image = true});
}

static la_ssize_t read_member(pb_archive *inner, void *outer, const void **data)
{
    size_t size;
    la_int64_t offset;
    int result = archive_read_data_block(outer, data, &size, &offset);
    return result == ARCHIVE_OK ? (la_ssize_t)size : result == ARCHIVE_EOF ? 0 : -1;
}

int pb_unpack_deb(const char *file, const char *dir)
{
    PB_OWNED(pb_archive) *deb = archive_read_new();
    archive_read_support_format_ar(deb);
    if (archive_read_open_filename(deb, file, 1 << 20) != ARCHIVE_OK)
        return pb_archive_failure(deb);
    struct archive_entry *member;
    do {
        if (archive_read_next_header(deb, &member) != ARCHIVE_OK)
            return pb_fail("the package holds no data.tar");
    } while (!pb_after(archive_entry_pathname(member), "data.tar"));
    PB_OWNED(pb_archive) *data = archive_read_new();
    archive_read_support_filter_all(data);
    archive_read_support_format_tar(data);
    if (archive_read_open(data, deb, NULL, read_member, NULL) != ARCHIVE_OK)
        return pb_archive_failure(data);
    return pb_unpack(data, dir, &(pb_unpack_options){.image = true, .keep_symlinks = true});
}
