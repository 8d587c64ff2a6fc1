#include "sandbox/emulation.h"

#include "core/process.h"
#include "core/threads.h"
#include "core/tree.h"
#include "sandbox/ids.h"

#include <elf.h>
#include <sched.h>
#include <stddef.h>
#include <sys/mount.h>

enum { PROBE_STATUS = 42, PROBE_ADDRESS = 0x400000, CODE_SIZE = 12 };

/* Each calls exit(PROBE_STATUS). */
static const uint8_t probe_code[][CODE_SIZE] = {
    /* mov edi, 42; mov eax, 60; syscall */
    [PB_AMD64] = {0xbf, 42, 0, 0, 0, 0xb8, 60, 0, 0, 0, 0x0f, 0x05},
    /* mov x0, 42; mov x8, 93; svc 0 */
    [PB_ARM64] = {0x40, 0x05, 0x80, 0xd2, 0xa8, 0x0b, 0x80, 0xd2, 0x01, 0, 0, 0xd4},
};

typedef struct {
    Elf64_Ehdr file;
    Elf64_Phdr segment;
    uint8_t code[CODE_SIZE + 4];
} probe;

static probe probe_for(const pb_platform *platform)
{
    probe self = {
        {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
         ET_EXEC,
         platform->elf_machine,
         EV_CURRENT,
         PROBE_ADDRESS + offsetof(probe, code),
         offsetof(probe, segment),
         .e_ehsize = sizeof self.file,
         sizeof self.segment,
         1},
        {PT_LOAD, PF_R | PF_X, 0, PROBE_ADDRESS, PROBE_ADDRESS, sizeof self, sizeof self, 0x10000}};
    memcpy(self.code, probe_code[platform - pb_platforms], CODE_SIZE);
    return self;
}

/* Returns 1 if the platform's programs run in a root that holds no emulator; else 0, or -1. A
 * container does not show the host's registrations, so only a trial can tell. */
static int runs(const pb_platform *platform, const char *work_dir)
{
    PB_AUTO(pb_scratch) root = {0};
    PB_TRY(pb_scratch_make(&root, work_dir));
    PB_AUTO_FREE char *path = pb_path_join(root.path, "probe");
    probe program = probe_for(platform);
    /* The child writes it: a descriptor that another thread's fork took along would keep it busy.
     */
    pid_t pid = fork();
    if (pid == 0) {
        int fd = open(path, O_WRONLY | O_CREAT, 0755);
        if (write(fd, &program, sizeof program) != sizeof program || chroot(root.path) < 0)
            _exit(1);
        closefrom(0);
        execve("/probe", (char *[]){"probe", NULL}, (char *[]){NULL});
        _exit(1);
    }
    return pid < 0 ? pb_fail_errno("cannot start a process") : pb_process_wait(pid) == PROBE_STATUS;
}

/* Mounting needs a mount namespace that ours owns, and only this thread enters one. The mount is
 * attached nowhere, and the registrations last while its descriptor is open. */
static int mount_instance(void *result)
{
    PB_AUTO_CLOSE int context =
        unshare(CLONE_NEWNS) < 0 ? -1 : fsopen("binfmt_misc", FSOPEN_CLOEXEC);
    if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0 ||
        (*(int *)result = fsmount(context, FSMOUNT_CLOEXEC, 0)) < 0)
        return pb_fail_errno("it cannot be registered in a user namespace, as Linux 6.7 allows");
    return 0;
}

/* It matches ET_EXEC and ET_DYN of any OS ABI. The flags keep argv[0] (P), hand over the open
 * program with its setuid bit (OC), and open the emulator now, outside any step's root (F). */
static char *rule_for(const pb_platform *platform, const char *emulator)
{
    static const uint8_t mask[PB_ELF_START_SIZE] = {0xff, 0xff,        0xff, 0xff, 0xff, 0xff,
                                                    0xff, [16] = 0xfe, 0xff, 0xff, 0xff};
    probe program = probe_for(platform);
    PB_AUTO(pb_buffer) rule = {0};
    pb_buffer_printf(&rule, ":qemu-%s:M::", platform->machine);
    for (size_t i = 0; i < sizeof mask; i++)
        pb_buffer_printf(&rule, "\\x%02x", ((const uint8_t *)&program)[i]);
    pb_buffer_printf(&rule, ":");
    for (size_t i = 0; i < sizeof mask; i++)
        pb_buffer_printf(&rule, "\\x%02x", mask[i]);
    pb_buffer_printf(&rule, ":%s:POCF", emulator);
    return pb_buffer_take(&rule);
}

static int register_emulator(const pb_platform *platform, const char *emulator)
{
    static int instance = -1;
    /* Outside a namespace of our own, this would change the whole host. */
    if (!pb_ids_have_own_namespace())
        return pb_fail("it cannot be registered without a user namespace");
    pb_helper mounter = {0};
    if (instance < 0)
        PB_TRY(pb_helper_start(&mounter, mount_instance, &instance) ?: pb_helper_join(&mounter));
    PB_AUTO_FREE char *rule = rule_for(platform, emulator);
    PB_AUTO_CLOSE int fd = openat(instance, "register", O_WRONLY | O_CLOEXEC);
    return fd < 0 || (write(fd, rule, strlen(rule)) < 0 && errno != EEXIST)
               ? pb_fail_errno("the kernel refuses to register it")
               : 0;
}

static char *find_emulator(const pb_platform *platform)
{
    PB_AUTO_FREE char *plain = pb_format("qemu-%s", platform->machine);
    PB_AUTO_FREE char *older = pb_format("%s-static", plain);
    return pb_find_program(older, "") ?: pb_find_program(plain, "");
}

static int set_up(const pb_platform *platform, const char *work_dir)
{
    int works = runs(platform, work_dir);
    if (works)
        return works < 0 ? -1 : 0;
    PB_AUTO_FREE char *emulator = find_emulator(platform);
    if (!emulator)
        return pb_fail("there is no qemu-%s-static on the PATH", platform->machine),
               pb_hint("install the package qemu-user-static");
    if (register_emulator(platform, emulator) < 0)
        return pb_context("%s", emulator),
               pb_hint("have the host's administrator register it with binfmt_misc, with the flag "
                       "F,\nas the package qemu-user-static does under systemd");
    PB_TRY(works = runs(platform, work_dir));
    return works ? 0
                 : (pb_fail("%s does not run in a step's root", emulator),
                    pb_hint("it must be a static program, as the package qemu-user-static has"));
}

int pb_emulation_require(const pb_platform *platform, const char *work_dir)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static bool is_ready[PB_PLATFORM_COUNT];
    if (platform == PB_HOST_PLATFORM)
        return 0;
    pthread_mutex_lock(&mutex);
    bool *ready = &is_ready[platform - pb_platforms];
    int result = *ready ? 0 : set_up(platform, work_dir);
    *ready = result == 0;
    pthread_mutex_unlock(&mutex);
    if (result == 0)
        return 0;
    return pb_context("this host needs an emulator to run steps for %s", platform->name),
           pb_hint("or build on an %s host", platform->cpu);
}
