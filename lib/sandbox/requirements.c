#include "sandbox/requirements.h"

#include "sandbox/ids.h"
#include "sandbox/isolation.h"

#include <sys/vfs.h>

/* Overlay fails on these, and on GPFS it has crashed the kernel, so no mount is even tried. */
int pb_sandbox_require_storage(const char *dir)
{
    static const struct {
        uint32_t magic;
        const char *name;
    } kinds[] = {{0x6969, "NFS"},        {0x0bd00bd0, "Lustre"},   {0x47504653, "GPFS"},
                 {0x19830326, "BeeGFS"}, {0x00c36400, "CephFS"},   {0xff534d42, "CIFS"},
                 {0xfe534d42, "SMB"},    {0x794c7630, "overlayfs"}};
    struct statfs status;
    if (statfs(dir, &status) < 0)
        return pb_fail_errno("cannot stat %s", dir);
    for (size_t i = 0; i < PB_COUNT(kinds); i++)
        if ((uint32_t)status.f_type == kinds[i].magic)
            return pb_fail(
                "the cache is on %s, which cannot hold an overlay\n"
                "  give --cache-dir a folder on a local disk, or on a container's volume",
                kinds[i].name);
    return 0;
}

int pb_sandbox_require_namespaces(void)
{
    if (!pb_ids_refusal())
        return 0;
    (void)pb_fail("this host does not let you make a user namespace, which steps need: %s",
                  strerror(pb_ids_refusal()));
    return pb_hint("ask for the sysctl user.max_user_namespaces above 0; on Ubuntu, for\n"
                   "kernel.apparmor_restrict_unprivileged_userns=0; in a container, for a\n"
                   "seccomp profile that allows them, or run as root with --isolation chroot");
}

int pb_sandbox_require(const char *work_dir)
{
    if (pb_isolation_is_chroot(work_dir))
        return geteuid() == 0
                   ? 0
                   : pb_fail("--isolation chroot needs root, and this is the user %u\n  run the "
                             "container as root; it needs no privilege beyond that",
                             geteuid());
    return pb_sandbox_require_namespaces() ?: pb_sandbox_require_storage(work_dir);
}
