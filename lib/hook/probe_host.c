/* host.*: the limits that communication libraries run into. */
#include "core/sysroot.h"
#include "hook/facts.h"

#include <linux/capability.h>
#include <sys/statvfs.h>

/* The capability counts only in the first user namespace, which maps every id. */
static bool may_lock_anything(const char *root)
{
    PB_AUTO_FREE char *status = pb_sys_read(root, "proc/self/status");
    PB_AUTO_FREE char *ids = pb_sys_read(root, "proc/self/uid_map");
    return strtoull(pb_sys_field(status, "CapEff:") ?: "0", NULL, 16) >> CAP_IPC_LOCK & 1 &&
           (!ids || pb_ends_with(ids, " 4294967295"));
}

static int gather(pb_node *node, json_t *facts)
{
    const char *root = node->options->sysroot;
    pb_fact_set(facts, "name", "%s", node->host);
    struct statvfs shm;
    if (statvfs(pb_node_text(node, "%s/dev/shm", root), &shm) == 0 && shm.f_blocks)
        pb_fact_set(facts, "shm_mib", "%ju", (uintmax_t)shm.f_bavail * shm.f_frsize >> 20);
    PB_AUTO_FREE char *limits = pb_sys_read(root, "proc/self/limits");
    const char *locked = pb_sys_field(limits, "Max locked memory");
    if (locked && (pb_after(locked, "unlimited") || may_lock_anything(root)))
        pb_fact_set(facts, "memlock_mib", "unlimited");
    else if (locked)
        pb_fact_set(facts, "memlock_mib", "%llu", strtoull(locked, NULL, 10) >> 20);
    return 0;
}

const pb_probe pb_host_probe = {"host", "name shm_mib memlock_mib", "", gather};
