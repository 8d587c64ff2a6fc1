#include "core/file.h"
#include "core/process.h"

/* Slurm and container runtimes put their limit on a parent cgroup, so all ancestors count. */
static uint64_t lowest_limit(const char *mount, const char *group, const char *file)
{
    PB_AUTO_FREE char *path = pb_format("%s%s/%s", mount, group, file);
    PB_AUTO(pb_buffer) text = {0};
    pb_file_read(path, 1 << 20, &text);
    uint64_t limit = strtoull(pb_buffer_text(&text), NULL, 10) ?: UINT64_MAX;
    PB_AUTO_FREE char *parent = pb_path_parent(group);
    uint64_t above = pb_equal(parent, group) ? UINT64_MAX : lowest_limit(mount, parent, file);
    return PB_MIN(limit, above);
}

uint64_t pb_memory_limit(void)
{
    uint64_t limit = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    PB_AUTO(pb_buffer) groups = {0};
    pb_file_read("/proc/self/cgroup", 1 << 20, &groups);
    PB_AUTO(pb_strings) lines = pb_split(pb_buffer_text(&groups), "\n");
    PB_EACH (line, lines) {
        const char *unified = pb_after(*line, "0::");
        const char *old = pb_after(strchrnul(*line, ':'), ":memory:");
        uint64_t found = unified ? lowest_limit("/sys/fs/cgroup", unified, "memory.max")
                         : old ? lowest_limit("/sys/fs/cgroup/memory", old, "memory.limit_in_bytes")
                               : UINT64_MAX;
        limit = PB_MIN(limit, found);
    }
    pb_error_clear();
    return limit;
}
