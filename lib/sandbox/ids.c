#include "sandbox/ids.h"

#include "core/file.h"
#include "core/process.h"

#include <pwd.h>
#include <sched.h>
#include <shadow/subid.h>

enum { IDS_NEEDED = 65535 }; /* besides 0; an image's owners reach up to nobody */

static bool single = true;
static uid_t outer_uid;
static gid_t outer_gid;
static int refusal;
static bool has_own_namespace;

static int write_proc(pid_t pid, const char *name, const char *text)
{
    PB_AUTO_FREE char *path = pb_format("/proc/%d/%s", pid, name);
    return pb_file_write(path, text, strlen(text));
}

/* Root keeps every id that it has, each as itself. */
static int map_identically(pid_t pid, const char *name)
{
    PB_AUTO_FREE char *path = pb_format("/proc/self/%s", name);
    PB_AUTO(pb_buffer) own = {0};
    PB_TRY(pb_file_read(path, 1 << 20, &own));
    PB_AUTO(pb_strings) fields = pb_split(own.data, " \n");
    PB_AUTO(pb_buffer) map = {0};
    for (size_t i = 0; i + 2 < fields.count; i += 3)
        pb_buffer_printf(&map, "%s %s %s\n", fields.items[i], fields.items[i], fields.items[i + 2]);
    return write_proc(pid, name, pb_buffer_text(&map));
}

typedef int range_lookup(const char *owner, struct subid_range **ranges);

static char *first_long_range(range_lookup *look_up, const char *owner)
{
    PB_AUTO_FREE struct subid_range *ranges = NULL;
    int count = look_up(owner, &ranges);
    for (int i = 0; i < count; i++)
        if (ranges[i].count >= IDS_NEEDED)
            return pb_format("%lu", ranges[i].start);
    return NULL;
}

/* A range may be filed under the user's name or number, and Debian 12's libsubid takes only the one
 * that it is asked for. */
static char *subordinate_start(range_lookup *look_up)
{
    const struct passwd *user = getpwuid(geteuid());
    PB_AUTO_FREE char *name = pb_copy(user ? user->pw_name : "");
    PB_AUTO_FREE char *number = pb_format("%u", geteuid());
    subid_init("primusbuild", NULL);
    return first_long_range(look_up, name) ?: first_long_range(look_up, number);
}

static int map_subordinate(pid_t pid, const char *program, range_lookup *look_up, unsigned own_id)
{
    PB_AUTO_FREE char *start = subordinate_start(look_up);
    PB_AUTO_FREE char *words =
        pb_format("%s %d 0 %u 1 1 %s %d", program, pid, own_id, start ?: "", IDS_NEEDED);
    PB_AUTO(pb_strings) argv = pb_split(words, " ");
    PB_AUTO(pb_buffer) output = {0};
    pb_command command = {(const char *const *)argv.items, .output = &output};
    return start && pb_process_run(&command) == 0 ? 0 : -1;
}

/* Runs in a child that stays outside the namespace, as the kernel requires. */
static void write_full_maps(pid_t pid)
{
    if (geteuid() == 0) {
        map_identically(pid, "uid_map");
        map_identically(pid, "gid_map");
    } else if (map_subordinate(pid, "newuidmap", subid_get_uid_ranges, geteuid()) == 0) {
        map_subordinate(pid, "newgidmap", subid_get_gid_ranges, getegid());
    }
}

static uint64_t mapped_ids(const char *path)
{
    PB_AUTO(pb_buffer) map = {0};
    pb_file_read(path, 1 << 20, &map);
    PB_AUTO(pb_strings) fields = pb_split(pb_buffer_text(&map), " \n");
    uint64_t count = 0;
    for (size_t i = 2; i < fields.count; i += 3)
        count += strtoull(fields.items[i], NULL, 10);
    return count;
}

static int enter_namespace(void)
{
    PB_AUTO_FREE char *own_uid = pb_format("0 %u 1", geteuid());
    PB_AUTO_FREE char *own_gid = pb_format("0 %u 1", getegid());
    int entered[2];
    pid_t self = getpid(), mapper = pipe2(entered, O_CLOEXEC) < 0 ? -1 : fork();
    if (mapper < 0)
        return errno;
    if (mapper == 0) {
        char go;
        close(entered[1]);
        if (read(entered[0], &go, 1) == 1)
            write_full_maps(self);
        _exit(0);
    }
    int error = unshare(CLONE_NEWUSER) == 0 && write(entered[1], "", 1) == 1 ? 0 : errno;
    close(entered[0]);
    close(entered[1]);
    pb_process_wait(mapper);
    if (!error && !mapped_ids("/proc/self/uid_map") && write_proc(self, "uid_map", own_uid) < 0)
        error = EPERM;
    if (!error && !mapped_ids("/proc/self/gid_map") &&
        (write_proc(self, "setgroups", "deny") < 0 || write_proc(self, "gid_map", own_gid) < 0))
        error = EPERM;
    return error;
}

void pb_ids_enter(void)
{
    outer_uid = geteuid();
    outer_gid = getegid();
    int error = enter_namespace();
    has_own_namespace = !error;
    /* Root needs no user namespace if it may make the others, as a container's root may not. */
    refusal = geteuid() == 0 && (!error || unshare(CLONE_NEWUTS) == 0) ? 0 : error ?: EPERM;
    single = geteuid() != 0 || mapped_ids("/proc/self/uid_map") < IDS_NEEDED ||
             mapped_ids("/proc/self/gid_map") < IDS_NEEDED;
    pb_error_clear();
}

const char *pb_ids_mode(void)
{
    return single ? "single" : "full";
}

bool pb_ids_have_own_namespace(void)
{
    return has_own_namespace;
}

uid_t pb_ids_outer_uid(void)
{
    return outer_uid;
}

pb_strings pb_ids_outer_prefix(void)
{
    PB_AUTO_FREE char *words =
        pb_format("unshare --map-user=%u --map-group=%u", outer_uid, outer_gid);
    return pb_split(geteuid() == outer_uid ? "" : words, " ");
}

bool pb_ids_are_single(void)
{
    return single;
}

int pb_ids_refusal(void)
{
    return refusal;
}
