/* The system calls that the tracer sees, and what it does with each. */
#include "sandbox/chroot/tracer.h"

#include <ctype.h>
#include <limits.h>
#include <netinet/in.h>
#include <seccomp.h>
#include <sys/fsuid.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

typedef struct {
    long number;
    enum { OPEN, REPEAT, CHMOD, READLINK, EXECUTE } way;
    int path;    /* the argument that is the path */
    int other;   /* the one that is the flags of an open, the buffer to fill, or 0 */
    size_t size; /* of that buffer */
} path_call;

static const path_call calls[] = {
    {SYS_openat, OPEN, 1, 2},
    {SYS_newfstatat, REPEAT, 1, 2, sizeof(struct stat)},
    {SYS_statx, REPEAT, 1, 4, sizeof(struct statx)},
    {SYS_statfs, REPEAT, 0, 1, sizeof(struct statfs)},
    {SYS_faccessat, REPEAT, 1},
    {SYS_faccessat2, REPEAT, 1},
    {SYS_fchmodat, CHMOD, 1},
    {SYS_readlinkat, READLINK, 1, 2},
    {SYS_execve, EXECUTE, 0},
#ifdef __x86_64__
    {SYS_open, OPEN, 0, 1},
    {SYS_stat, REPEAT, 0, 1, sizeof(struct stat)},
    {SYS_lstat, REPEAT, 0, 1, sizeof(struct stat)},
    {SYS_access, REPEAT, 0},
    {SYS_chmod, CHMOD, 0},
    {SYS_readlink, READLINK, 0, 1},
#endif
};

int pb_tracer_filter(bool has_network, pb_buffer *filter)
{
    scmp_filter_ctx context = seccomp_init(SCMP_ACT_ALLOW);
    int result = seccomp_rule_add(context, SCMP_ACT_TRACE(0), SYS_uname, 0)
                     ?: pb_tracer_filter_changes(context);
    for (size_t i = 0; i < PB_COUNT(calls); i++) {
        /* glibc's fstat is one of these with an empty path, and is not worth a stop. */
        bool may_be_fstat = calls[i].number == SYS_newfstatat;
        result =
            result
                ?: seccomp_rule_add(context, SCMP_ACT_TRACE(0), (int)calls[i].number, may_be_fstat,
                                    SCMP_A3(SCMP_CMP_MASKED_EQ, AT_EMPTY_PATH, 0));
    }
    if (!has_network)
        result = result ?: seccomp_rule_add(context, SCMP_ACT_TRACE(0), SYS_connect, 0)
                            ?: seccomp_rule_add(context, SCMP_ACT_TRACE(0), SYS_sendto, 1, SCMP_A4(SCMP_CMP_NE, 0));
    return pb_confine_export(context, result, filter);
}

static bool is_forwarded(const pb_launch *launch, const char *path)
{
    for (const char *const *device = pb_usual_devices; *device; device++)
        if (pb_equal(path, *device))
            return true;
    PB_EACH (device, *launch->devices)
        if (pb_path_within(path, *device))
            return true;
    return pb_path_within(path, "/proc") || pb_path_within(path, "/sys") ||
           pb_path_within(path, "/dev/pts") || pb_equal(path, "/dev/ptmx");
}

static pid_t process_of(pid_t thread)
{
    char path[48], text[256] = "";
    snprintf(path, sizeof path, "/proc/%d/status", thread);
    PB_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    const char *line = read(fd, text, sizeof text - 1) > 0 ? strstr(text, "\nTgid:") : NULL;
    return line ? (pid_t)strtol(line + strlen("\nTgid:"), NULL, 10) : thread;
}

enum { OUTSIDE_MAX = PATH_MAX + 64 };

/* Rewrites names such as /proc/self, which would otherwise refer to the tracer. */
static bool translate(const pb_launch *launch, pid_t thread, const char *path, char *outside)
{
    static const char *const own[][2] = {{"/proc/self", ""},          {"/proc/thread-self", ""},
                                         {"/proc/mounts", "/mounts"}, {"/proc/net", "/net"},
                                         {"/dev/fd", "/fd"},          {"/dev/stdin", "/fd/0"},
                                         {"/dev/stdout", "/fd/1"},    {"/dev/stderr", "/fd/2"}};
    for (size_t i = 0; i < PB_COUNT(own); i++)
        if (pb_path_within(path, own[i][0])) {
            snprintf(outside, OUTSIDE_MAX, "/proc/%d%s%s", i == 1 ? thread : process_of(thread),
                     own[i][1], path + strlen(own[i][0]));
            return true;
        }
    snprintf(outside, OUTSIDE_MAX, "%s", path);
    return is_forwarded(launch, path) && !strstr(path, "/..");
}

void pb_tracer_act_as(pid_t thread)
{
    char path[32];
    struct stat owner = {0};
    snprintf(path, sizeof path, "/proc/%d", thread);
    if (thread)
        stat(path, &owner);
    setfsgid(owner.st_gid);
    setfsuid(owner.st_uid);
}

static long result_of(long returned)
{
    return returned < 0 ? -errno : returned;
}

/* The kernel gives us the paths of the chroot's files from our own root. */
static long read_link(const pb_launch *launch, const char *outside, char *target)
{
    long length = result_of(readlink(outside, target, PATH_MAX - 1));
    target[PB_MAX(length, 0)] = '\0';
    if (!pb_path_within(target, launch->root))
        return length;
    size_t prefix = strlen(launch->root);
    memmove(target, target[prefix] ? target + prefix : "/",
            target[prefix] ? length - prefix + 1 : 2);
    return (long)strlen(target);
}

static long answer_readlink(const pb_launch *launch, const pb_tracee *tracee, const path_call *call,
                            const char *path, const char *outside)
{
    char target[OUTSIDE_MAX];
    long length =
        pb_equal(path, "/proc/self") ? snprintf(target, sizeof target, "%s", pb_path_name(outside))
        : pb_after(path, "/dev/") && !pb_after(path, "/dev/fd/") && !pb_equal(path, outside)
            ? snprintf(target, sizeof target, "%s", outside)
            : read_link(launch, outside, target);
    length = PB_MIN(length, (long)(int)tracee->arguments[call->other + 1]);
    return length < 0 || pb_tracee_write(tracee, tracee->arguments[call->other], target, length)
               ? length
               : -EFAULT;
}

static long repeat_call(const pb_tracee *tracee, const path_call *call, const char *outside)
{
    union {
        struct stat stat;
        struct statx statx;
        struct statfs statfs;
    } buffer = {0};
    uint64_t given[6];
    memcpy(given, tracee->arguments, sizeof given);
    given[call->path] = (uintptr_t)outside;
    if (call->size)
        given[call->other] = (uintptr_t)&buffer;
    long result = result_of(
        syscall(call->number, given[0], given[1], given[2], given[3], given[4], given[5]));
    return result < 0 ||
                   pb_tracee_write(tracee, tracee->arguments[call->other], &buffer, call->size)
               ? result
               : -EFAULT;
}

static bool is_of_a_process(const char *outside)
{
    const char *name = pb_after(outside, "/proc/");
    return name && isdigit((unsigned char)*name);
}

static long open_for(pb_tracee *tracee, int flags, const char *outside)
{
    if ((flags & O_ACCMODE) != O_RDONLY && !pb_path_within(outside, "/dev") &&
        !is_of_a_process(outside))
        return -EROFS;
    /* The tracer must never wait for a pipe's other end. */
    PB_AUTO_CLOSE int fd = open(outside, (flags & ~O_CREAT) | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return -errno;
    if (!(flags & (O_NONBLOCK | O_PATH)))
        fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) & ~O_NONBLOCK);
    return pb_tracee_give_descriptor(tracee, fd, flags & O_CLOEXEC);
}

static void forward(const pb_launch *launch, pb_tracee *tracee, const path_call *call,
                    const char *path, const char *outside)
{
    char target[PATH_MAX];
    /* The kernel must find a program by itself, so it gets the path that the link leads to. */
    if (call->way == EXECUTE && read_link(launch, outside, target) > 0)
        pb_tracee_replace_text(tracee, call->path, target);
    else if (call->way == OPEN)
        pb_tracee_answer(tracee, open_for(tracee, (int)tracee->arguments[call->other], outside));
    else if (call->way == READLINK)
        pb_tracee_answer(tracee, answer_readlink(launch, tracee, call, path, outside));
    /* glibc changes a mode through /proc/self/fd. The container's devices keep theirs. */
    else if (call->way == CHMOD && !is_of_a_process(outside) &&
             !pb_path_within(outside, "/dev/pts"))
        pb_tracee_answer(tracee, -EROFS);
    else if (call->way != EXECUTE)
        pb_tracee_answer(tracee, repeat_call(tracee, call, outside));
}

/* Returns whether the path was one of the container's. */
static bool try_to_forward(const pb_launch *launch, pb_tracee *tracee, const path_call *call)
{
    char path[PATH_MAX], outside[OUTSIDE_MAX];
    uint64_t address = tracee->arguments[call->path];
    /* The first four bytes rule out nearly all paths. */
    bool may_be_ours = pb_tracee_read(tracee, address, path, 4) &&
                       (memcmp(path, "/pro", 4) == 0 || memcmp(path, "/sys", 4) == 0 ||
                        memcmp(path, "/dev", 4) == 0);
    if (!may_be_ours || !pb_tracee_read_text(tracee, address, path, sizeof path) ||
        !translate(launch, tracee->id, path, outside))
        return false;
    pb_tracer_act_as(tracee->id);
    forward(launch, tracee, call, path, outside);
    pb_tracer_act_as(0);
    return true;
}

/* An overlay copies a file up when it is opened for writing, even if nothing is written. */
void pb_tracer_note_written(const pb_launch *launch, pid_t id, int fd)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", id, fd);
    pb_tracer_act_as(id);
    PB_AUTO_CLOSE int file = open(path, O_PATH | O_CLOEXEC);
    pb_tracer_act_as(0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    /* Setting the mode that it has moves its ctime. A newer file counts as changed anyway. */
    if (fstat(file, &status) == 0 && S_ISREG(status.st_mode) && status.st_ctime <= launch->began)
        chmod(path, status.st_mode & 07777);
}

static bool leaves_loopback(const pb_tracee *tracee, uint64_t address)
{
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    if (!pb_tracee_read(tracee, address, &v4, offsetof(struct sockaddr_in, sin_zero)))
        return false;
    if (v4.sin_family == AF_INET6 &&
        pb_tracee_read(tracee, address, &v6, offsetof(struct sockaddr_in6, sin6_scope_id))) {
        if (!IN6_IS_ADDR_V4MAPPED(&v6.sin6_addr))
            return !IN6_IS_ADDR_LOOPBACK(&v6.sin6_addr) && !IN6_IS_ADDR_UNSPECIFIED(&v6.sin6_addr);
        v4 = (struct sockaddr_in){AF_INET, .sin_addr = {v6.sin6_addr.s6_addr32[3]}};
    }
    return v4.sin_family == AF_INET && v4.sin_addr.s_addr &&
           ntohl(v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT != IN_LOOPBACKNET;
}

/* Builds write the host's name into their results. */
static bool answer_uname(const pb_launch *launch, const pb_tracee *tracee)
{
    struct utsname names;
    uname(&names);
    strncpy(names.nodename, launch->host_name, sizeof names.nodename - 1);
    return pb_tracee_write(tracee, *tracee->arguments, &names, sizeof names);
}

bool pb_tracer_serve(const pb_launch *launch, pb_tracee *tracee)
{
    const path_call *call = NULL;
    for (size_t i = 0; i < PB_COUNT(calls); i++)
        call = calls[i].number == tracee->call ? &calls[i] : call;
    if (call && try_to_forward(launch, tracee, call))
        return false;
    int refusal = pb_tracer_prepare_change(launch, tracee);
    if (refusal)
        return pb_tracee_answer(tracee, refusal), false;
    if (call && call->way == OPEN) {
        uint64_t flags = tracee->arguments[call->other];
        return (flags & O_ACCMODE) != O_RDONLY && !(flags & (O_TRUNC | O_EXCL | O_DIRECTORY));
    }
    if (tracee->call == SYS_uname && answer_uname(launch, tracee))
        pb_tracee_answer(tracee, 0);
    else if ((tracee->call == SYS_connect && leaves_loopback(tracee, tracee->arguments[1])) ||
             (tracee->call == SYS_sendto && leaves_loopback(tracee, tracee->arguments[4])))
        pb_tracee_answer(tracee, -ENETUNREACH);
    return false;
}
