/* Preloaded into the tool, it fails the Nth call of one kind. FAULT is "KIND N LAST": the calls
 * from the Nth to the last fail. The file FAULT_MARK is made when one does. */
#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static pid_t tool;
static const char *fault, *mark;
static atomic_long calls;

__attribute__((constructor)) static void arm(void)
{
    tool = getpid();
    fault = getenv("FAULT");
    mark = getenv("FAULT_MARK");
    unsetenv("LD_PRELOAD");
}

static bool fails(const char *kind, int error)
{
    if (!fault || getpid() != tool || strncmp(fault, kind, strlen(kind)) != 0)
        return false;
    char *rest;
    long first = strtol(fault + strlen(kind), &rest, 10), call = ++calls;
    if (call < first || call > strtol(rest, NULL, 10))
        return false;
    mknod(mark, S_IFREG | 0644, 0);
    errno = error;
    return true;
}

static bool is_on_disk(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink;
}

/* A clone of the tool must not call dlsym, whose lock another thread may have held. */
#define FAIL(type, name, parameters, arguments, condition)                                         \
    type failing_##name parameters __asm__(#name);                                                 \
    static __typeof__(failing_##name) *real_##name;                                                \
    __attribute__((constructor)) static void find_##name(void)                                     \
    {                                                                                              \
        real_##name = dlsym(RTLD_NEXT, #name);                                                     \
    }                                                                                              \
    type failing_##name parameters                                                                 \
    {                                                                                              \
        if (!real_##name)                                                                          \
            find_##name();                                                                         \
        return (condition) ? -1 : real_##name arguments;                                           \
    }

/* clang-format off */
FAIL(ssize_t, write, (int fd, const void *data, size_t size), (fd, data, size),
     is_on_disk(fd) && fails("write", ENOSPC))
FAIL(ssize_t, pwrite, (int fd, const void *data, size_t size, off_t at), (fd, data, size, at),
     is_on_disk(fd) && fails("write", ENOSPC))
FAIL(ssize_t, sendfile, (int to, int from, off_t *at, size_t size), (to, from, at, size),
     fails("write", ENOSPC))
FAIL(int, mkdir, (const char *path, mode_t mode), (path, mode), fails("mkdir", ENOSPC))
FAIL(int, mkdirat, (int dir, const char *path, mode_t mode), (dir, path, mode),
     fails("mkdir", ENOSPC))
FAIL(int, rename, (const char *from, const char *to), (from, to), fails("rename", EIO))
FAIL(int, renameat, (int a, const char *from, int b, const char *to), (a, from, b, to),
     fails("rename", EIO))
FAIL(int, link, (const char *from, const char *to), (from, to), fails("rename", EIO))
FAIL(int, fsync, (int fd), (fd), fails("fsync", EIO))
FAIL(int, connect, (int fd, const struct sockaddr *to, socklen_t size), (fd, to, size),
     to->sa_family != AF_UNIX && fails("network", ECONNREFUSED))
FAIL(ssize_t, send, (int fd, const void *data, size_t size, int flags), (fd, data, size, flags),
     fails("network", ECONNRESET))
FAIL(ssize_t, recv, (int fd, void *data, size_t size, int flags), (fd, data, size, flags),
     fails("network", ECONNRESET))
/* clang-format on */
