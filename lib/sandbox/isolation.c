#include "sandbox/isolation.h"

#include "core/file.h"
#include "core/process.h"
#include "core/progress.h"
#include "sandbox/requirements.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/syscall.h>

typedef enum { PB_ISOLATION_AUTO, PB_ISOLATION_USERNS, PB_ISOLATION_CHROOT } pb_isolation;

static pb_isolation chosen;

int pb_isolation_set(const char *name)
{
    static const char *const names[] = {"auto", "userns", "chroot"};
    for (chosen = 0; chosen < PB_COUNT(names); chosen++)
        if (strcasecmp(name ?: *names, names[chosen]) == 0)
            return 0;
    return pb_fail_usage("--isolation is auto, userns or chroot, not \"%s\"", name);
}

/* Docker, podman, Kubernetes and systemd's runtimes each leave one of these. */
static bool is_in_container(void)
{
    return pb_file_exists("/.dockerenv") || pb_file_exists("/run/.containerenv") ||
           pb_getenv("KUBERNETES_SERVICE_HOST") || pb_getenv("container");
}

/* A container may allow user namespaces, and still forbid the mounts that we would make in one. */
static bool can_mount(void)
{
    pid_t pid =
        (pid_t)syscall(SYS_clone, SIGCHLD | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWUTS, 0, 0, 0, 0);
    if (pid == 0)
        _exit(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
              sethostname("trial", 5) < 0 ||
              mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0);
    return pid > 0 && pb_process_wait(pid) == 0;
}

static pb_isolation choose(const char *work_dir)
{
    if (!is_in_container() || geteuid() != 0)
        return PB_ISOLATION_USERNS;
    pb_error *pending = pb_error_take();
    const char *reason = pb_sandbox_require_namespaces() < 0 || !can_mount()
                             ? "this container forbids namespaces or mounts"
                         : pb_sandbox_require_storage(work_dir) < 0
                             ? "the cache's file system cannot hold an overlay"
                             : NULL;
    pb_error_clear();
    pb_error_raise(pending);
    if (reason)
        pb_say(
            "primusbuild: %s, so steps run in a chroot, and are not isolated from this container",
            reason);
    return reason ? PB_ISOLATION_CHROOT : PB_ISOLATION_USERNS;
}

bool pb_isolation_is_chroot(const char *work_dir)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    chosen = chosen ?: choose(work_dir);
    bool is_chroot = chosen == PB_ISOLATION_CHROOT;
    pthread_mutex_unlock(&mutex);
    return is_chroot;
}
