#include "sandbox/operation.h"

#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

typedef void filter_context;
PB_DEFINE_CLEANUP(filter_context, seccomp_release)

int pb_confine_export(void *given, int result, pb_buffer *filter)
{
    PB_OWNED(filter_context) *context = given;
    result = result ?: seccomp_attr_set(context, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ALLOW);
    PB_AUTO_CLOSE int fd = memfd_create("filter", MFD_CLOEXEC);
    if ((errno = -(result ?: seccomp_export_bpf(context, fd))))
        return pb_fail_errno("cannot make the system call filter");
    lseek(fd, 0, SEEK_SET);
    return pb_read_all(fd, "the system call filter", 1 << 20, filter);
}

int pb_confine_fake_owners(pb_buffer *filter)
{
    PB_AUTO(pb_strings)
    calls = pb_split("chown lchown fchown fchownat setuid setgid setreuid setregid setresuid "
                     "setresgid setgroups",
                     " ");
    scmp_filter_ctx context = seccomp_init(SCMP_ACT_ALLOW);
    int result = 0;
    PB_EACH (call, calls)
        result = result
                     ?: seccomp_rule_add(context, SCMP_ACT_ERRNO(0),
                                         seccomp_syscall_resolve_name(*call), 0);
    return pb_confine_export(context, result, filter);
}

/* Without CAP_SYS_ADMIN, loading a filter requires no_new_privs. */
static int load(const pb_buffer *filter)
{
    struct sock_fprog program = {filter->size / sizeof(struct sock_filter), (void *)filter->data};
    for (int tries = 0; filter->size && syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                                                SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program) < 0;
         tries++)
        if (tries || errno != EACCES || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
            return -1;
    return 0;
}

int pb_confine(const pb_launch *launch)
{
    const uint64_t kept = 1U << CAP_CHOWN | 1U << CAP_DAC_OVERRIDE | 1U << CAP_FOWNER |
                          1U << CAP_FSETID | 1U << CAP_KILL | 1U << CAP_SETGID | 1U << CAP_SETUID |
                          1U << CAP_SETPCAP | 1U << CAP_NET_BIND_SERVICE | 1U << CAP_SYS_CHROOT |
                          1U << CAP_SETFCAP;
    if (load(&launch->filter) < 0 || load(&launch->trace_filter) < 0)
        return -1;
    for (int capability = 0; capability < 64; capability++)
        if (!(kept >> capability & 1) && prctl(PR_CAPBSET_DROP, capability) < 0 &&
            errno != EINVAL && !launch->root)
            return -1;
    return 0;
}
