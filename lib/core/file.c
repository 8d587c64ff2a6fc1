#include "core/file.h"

#include <sys/file.h>
#include <sys/sendfile.h>

enum { WINDOW = 8 << 20 }; /* the unit of writeback and of page cache eviction */

int pb_file_open(const char *path, int flags)
{
    int fd = open(path, flags | O_CLOEXEC, 0666);
    return fd < 0 ? pb_fail_errno("cannot open %s", path) : fd;
}

bool pb_file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool pb_is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

int pb_file_read(const char *path, size_t limit, pb_buffer *content)
{
    PB_AUTO_CLOSE int fd = pb_file_open(path, O_RDONLY);
    return fd < 0 ? -1 : pb_read_all(fd, path, limit, content);
}

int pb_read_all(int fd, const char *path, size_t limit, pb_buffer *content)
{
    char block[64 << 10];
    ssize_t size;
    pb_buffer_add(content, "", 0);
    while ((size = read(fd, block, sizeof block)) > 0) {
        pb_buffer_add(content, block, size);
        if (content->size > limit)
            return pb_fail("%s is larger than the limit of %zu MiB", path, limit >> 20);
    }
    return size < 0 ? pb_fail_errno("cannot read %s", path) : 0;
}

/* Gigabytes that are read only once would push the compilers' pages out of the page cache. */
static void drop_pages_behind(int fd, ssize_t size)
{
    off_t end = lseek(fd, 0, SEEK_CUR);
    if (size > 0 && end % WINDOW < size && end > WINDOW)
        posix_fadvise(fd, 0, end - end % WINDOW, POSIX_FADV_DONTNEED);
}

ssize_t pb_read_growing(int fd, void *data, size_t room, const _Atomic bool *growing)
{
    for (;; usleep(2000)) {
        bool may_grow = growing && *growing;
        ssize_t size = read(fd, data, room);
        if (growing)
            drop_pages_behind(fd, size);
        if (size || !may_grow)
            return size;
    }
}

void pb_file_each_line(int fd, off_t *offset, void (*visit)(const char *line, void *context),
                       void *context)
{
    char block[64 << 10];
    for (ssize_t size; (size = pread(fd, block, sizeof block, *offset)) > 0;) {
        char *line = block;
        for (char *end; (end = memchr(line, '\n', block + size - line)); line = end + 1) {
            *end = '\0';
            visit(line, context);
        }
        if (line == block && size < (ssize_t)sizeof block)
            return;
        *offset +=
            line == block ? size : line - block; /* a line longer than the block is skipped */
    }
}

int pb_write_all(int fd, const void *data, size_t size, const char *name)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)data + done, size - done);
        if (written < 0)
            return pb_fail_errno("cannot write %s", name);
        done += written;
    }
    return 0;
}

void pb_file_start_writeback(int fd, uint64_t offset, size_t size)
{
    /* Only complete windows are flushed, since a page under writeback would block the next
     * write. */
    uint64_t start = offset - offset % WINDOW, length = (offset + size - start) / WINDOW * WINDOW;
    if (length)
        sync_file_range(fd, (off_t)start, (off_t)length, SYNC_FILE_RANGE_WRITE);
}

int pb_file_write(const char *path, const void *data, size_t size)
{
    PB_AUTO_CLOSE int fd = pb_file_open(path, O_WRONLY | O_CREAT | O_TRUNC);
    PB_TRY(fd);
    return pb_write_all(fd, data, size, path);
}

int pb_file_put(const char *dir, const char *relative, const char *text)
{
    PB_AUTO_FREE char *path = pb_path_join(dir, relative);
    PB_TRY(pb_make_parent(path));
    return pb_file_write(path, text, strlen(text));
}

int pb_copy_bytes(int from, int to, const char *name)
{
    ssize_t size;
    while ((size = sendfile(to, from, NULL, 1 << 30)) > 0)
        continue;
    return size < 0 ? pb_fail_errno("cannot copy to %s", name) : 0;
}

int pb_file_copy(const char *from, const char *to)
{
    PB_AUTO_CLOSE int input = pb_file_open(from, O_RDONLY);
    PB_TRY(input);
    PB_AUTO_CLOSE int output = pb_file_open(to, O_WRONLY | O_CREAT | O_EXCL);
    PB_TRY(output);
    return pb_copy_bytes(input, output, to);
}

int pb_file_link_or_copy(const char *from, const char *to)
{
    if (link(from, to) == 0)
        return 0;
    PB_AUTO_CLOSE int input = pb_file_open(from, O_RDONLY);
    PB_TRY(input);
    PB_AUTO(pb_staged_file) output = {0};
    PB_TRY(pb_staged_file_open(&output, to));
    PB_TRY(pb_copy_bytes(input, output.fd, to));
    return pb_staged_file_commit(&output);
}

int pb_file_lock(const char *path)
{
    for (;;) {
        PB_AUTO_CLOSE int fd = pb_file_open(path, O_RDWR | O_CREAT);
        PB_TRY(fd);
        struct stat locked, current;
        if (flock(fd, LOCK_EX) < 0 || fstat(fd, &locked) < 0)
            return pb_fail_errno("cannot lock %s", path);
        if (stat(path, &current) == 0 && current.st_ino == locked.st_ino)
            return pb_steal_descriptor(&fd);
    }
}

int pb_staged_file_open(pb_staged_file *file, const char *path)
{
    PB_AUTO_FREE char *partial = pb_path_partial(path);
    int fd = pb_file_lock(partial);
    if (fd < 0)
        return pb_context("cannot write %s", path);
    *file = (pb_staged_file){fd, pb_copy(path), PB_STEAL(partial)};
    return ftruncate(fd, 0) < 0 ? pb_fail_errno("cannot write %s", path) : 0;
}

int pb_staged_file_commit(pb_staged_file *file)
{
    return fsync(file->fd) < 0 ? pb_fail_errno("cannot write %s", file->path)
                               : pb_staged_file_commit_unsynced(file);
}

int pb_staged_file_commit_unsynced(pb_staged_file *file)
{
    if (rename(file->partial, file->path) < 0)
        return pb_fail_errno("cannot write %s", file->path);
    free(PB_STEAL(file->partial));
    return 0;
}

void pb_staged_file_release(pb_staged_file *file)
{
    if (file->partial)
        unlink(file->partial);
    if (file->path)
        close(file->fd);
    free(file->path);
    free(file->partial);
    *file = (pb_staged_file){0};
}

int pb_file_replace(const char *path, const void *data, size_t size)
{
    PB_AUTO(pb_staged_file) file = {0};
    PB_TRY(pb_staged_file_open(&file, path));
    PB_TRY(pb_write_all(file.fd, data, size, path));
    return pb_staged_file_commit(&file);
}

int pb_make_directories(const char *path)
{
    if (pb_is_directory(path))
        return 0;
    if (errno == ENOENT && strchr(path, '/'))
        PB_TRY(pb_make_parent(path));
    if (mkdir(path, 0777) < 0 && (errno != EEXIST || !pb_is_directory(path)))
        return pb_fail_errno("cannot make the folder %s", path);
    return 0;
}

int pb_make_parent(const char *path)
{
    PB_AUTO_FREE char *parent = pb_path_parent(path);
    return pb_make_directories(parent);
}
