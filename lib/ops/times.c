#include "ops/times.h"

#include "sandbox/stack.h"

#include <endian.h>
#include <time.h>

#define PAUSE 0.9 /* seconds that end a burst */

static double seconds_of(const struct stat *status)
{
    return (double)status->st_mtim.tv_sec + (double)status->st_mtim.tv_nsec / 1e9;
}

static bool is_from_clock(const pb_times *times, const struct stat *status)
{
    return status->st_mtim.tv_nsec ||
           (status->st_mtime >= times->began && status->st_mtime <= time(NULL));
}

static int scan_entry(const pb_entry *entry, void *context)
{
    pb_times *times = context;
    const struct stat *status = &entry->status;
    if (S_ISDIR(status->st_mode) || pb_is_whiteout(status))
        return 0;
    times->bytes += status->st_size;
    if (is_from_clock(times, status))
        PB_PUSH(times->bursts, seconds_of(status));
    else if (status->st_mtime < times->began)
        times->latest = PB_MAX(times->latest, status->st_mtime);
    return 0;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int pb_times_scan(pb_times *times, const char *tree)
{
    PB_TRY(pb_tree_walk(tree, scan_entry, NULL, times));
    double *all = times->bursts.items, previous = 0;
    size_t count = times->bursts.count;
    if (count)
        qsort(all, count, sizeof *all, ascending);
    times->bursts.count = 0;
    for (size_t i = 0; i < count; i++) {
        double next = all[i];
        if (!i || (!times->is_flat && next - previous > PAUSE))
            all[times->bursts.count++] = next;
        previous = next;
    }
    times->first = times->limit ? *times->limit : times->latest + 1;
    times->latest =
        times->limit ? *times->limit : times->latest + (time_t)PB_MAX(times->bursts.count, 1);
    return 0;
}

time_t pb_times_map(const pb_times *times, const struct stat *status)
{
    if (S_ISDIR(status->st_mode))
        return times->first;
    if (!is_from_clock(times, status))
        return times->limit ? PB_MIN(status->st_mtime, *times->limit) : status->st_mtime;
    size_t low = 0, high = times->limit ? 0 : times->bursts.count;
    while (low + 1 < high) {
        size_t middle = (low + high) / 2;
        *(times->bursts.items[middle] <= seconds_of(status) ? &low : &high) = middle;
    }
    return times->first + (time_t)low;
}

typedef struct {
    const pb_times *times;
    pb_strings *sources;
} patching;

/* The header is a magic number, flags that are 0 for this kind, and the source's time. */
static int patch_entry(const pb_entry *entry, void *context)
{
    const patching *self = context;
    const char *folder = strstr(entry->path, "__pycache__/");
    if (!S_ISREG(entry->status.st_mode) || !pb_ends_with(entry->name, ".pyc") ||
        !pb_equal(folder ? folder + strlen("__pycache__/") : NULL, entry->name))
        return 0;
    PB_AUTO_FREE char *source =
        pb_format("../%.*s.py", (int)strcspn(entry->name, "."), entry->name);
    struct stat status;
    uint32_t header[3];
    PB_AUTO_CLOSE int fd = openat(entry->parent, entry->name, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fstatat(entry->parent, source, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        read(fd, header, sizeof header) != sizeof header || header[1] ||
        le32toh(header[2]) != (uint32_t)status.st_mtime)
        return 0;
    header[2] = htole32((uint32_t)pb_times_map(self->times, &status));
    if (pwrite(fd, header, sizeof header, 0) != sizeof header ||
        futimens(fd, (struct timespec[]){entry->status.st_atim, entry->status.st_mtim}) < 0)
        return pb_fail_errno("cannot write /%s", entry->path);
    pb_strings_addf(self->sources, "%.*s%s", (int)(folder - entry->path), entry->path,
                    source + strlen("../"));
    return 0;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

int pb_times_patch_bytecode(const pb_times *times, const char *tree, pb_strings *paths)
{
    PB_TRY(pb_tree_walk(tree, patch_entry, NULL, &(patching){times, paths}));
    pb_strings_sort(paths);
    return 0;
}

/* An installed package may get its bytecode in a later step. */
static int stamp_entry(const pb_entry *entry, void *context)
{
    const patching *self = context;
    const pb_strings *sources = self->sources;
    bool is_source = pb_ends_with(entry->name, ".py") &&
                     (strstr(entry->path, "-packages/") ||
                      (sources->count && bsearch(&entry->path, sources->items, sources->count,
                                                 sizeof(char *), by_text)));
    return S_ISDIR(entry->status.st_mode) || is_source
               ? pb_entry_set_time(entry, pb_times_map(self->times, &entry->status))
               : 0;
}

int pb_times_stamp(const pb_times *times, const char *tree, const pb_strings *sources)
{
    return pb_tree_walk(tree, stamp_entry, NULL, &(patching){times, (pb_strings *)sources});
}

void pb_times_release(pb_times *times)
{
    free(times->bursts.items);
}
