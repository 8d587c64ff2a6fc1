/* A sandbox's set-up as a list of operations; it is internal to lib/sandbox. The parent plans the
 * list and owns the pb_launch, and the new process executes it. That process is cloned from one
 * with threads, so it may not allocate or take locks. */
#pragma once

#include "sandbox/sandbox.h"

#include <signal.h>

typedef enum {
    PB_OP_CHDIR,
    PB_OP_MOUNT,          /* source, path, type, flags, options */
    PB_OP_BIND_READ_ONLY, /* left out where the kernel cannot make it read-only */
    PB_OP_BIND_DEVICE,    /* it can be written to, but its mode and owner cannot be changed */
    PB_OP_MKDIR,          /* this and the next leave alone what is there */
    PB_OP_CREATE,
    PB_OP_MKDIR_OWN, /* a new folder belongs to the command's user */
    PB_OP_SYMLINK,
    PB_OP_WRITE,        /* makes the file of the volume in `slot` */
    PB_OP_CLONE_MOUNT,  /* holds a copy of `path`, with the attributes `flags`, in `slot` */
    PB_OP_ATTACH_MOUNT, /* mounts the one in `slot` at `path` */
    PB_OP_PIVOT,
    PB_OP_CHROOT,
    PB_OP_HOSTNAME,
    PB_OP_LOOPBACK,
} pb_operation_kind;

typedef struct {
    pb_operation_kind kind;
    const char *path, *source, *type;
    unsigned long flags;
    const char *options;
    int slot;
} pb_operation;

typedef struct {
    PB_LIST(pb_operation) operations;
    pb_strings programs; /* the places to try for argv[0] */
    const pb_sandbox_command *command;
    pb_buffer filter; /* of system calls, or empty */
    int output;       /* -1 to keep the tool's streams */
    int report;       /* a pipe for one pb_setup_failure */
    char *arguments;  /* the memory that /proc shows as the tool's command line and environment */
    size_t arguments_size;
    bool on_host;
    bool keep_groups; /* a GPU's device, or a volume, may belong to a group */
    const char *root; /* of a chroot, or NULL. Its tracer needs the next six */
    const struct pb_root *tree;
    const struct pb_chroot_mounts *mounts;
    const char *host_name;
    const pb_strings *devices;
    pb_buffer trace_filter;
    time_t began;
    pb_strings texts; /* that the operations point to */
} pb_launch;

int pb_launch_plan(pb_launch *launch, const pb_sandbox *sandbox);

/* The device nodes that every command gets, up to a NULL. */
extern const char *const pb_usual_devices[];

enum { PB_FAILED_CONFINE = -1, PB_FAILED_EXEC = -2, PB_FAILED_TRACE = -3 };
enum { PB_REPORT_FD = 3 };

typedef struct {
    int operation; /* its index, or one of the above */
    int errnum;
} pb_setup_failure;

/* The first process of the new namespaces. */
_Noreturn void pb_sandbox_init(const pb_launch *launch);
/* Does what the end of a PID namespace would: waits for `command` or for SIGTERM, and then kills
 * every descendant. pb_supervised_signals must be blocked. Returns the wait status. */
int pb_supervise(pid_t command);
void pb_kill_descendants(void);
sigset_t pb_supervised_signals(void);
/* Makes a seccomp filter under which changes of owner and user report success and do nothing. It
 * lets apt work with a single uid. */
int pb_confine_fake_owners(pb_buffer *filter);
/* Frees a context of libseccomp, and makes its filter unless `result` is one of its errors. */
int pb_confine_export(void *context, int result, pb_buffer *filter);
/* Loads the filters, and cuts the capabilities down to a container's. */
int pb_confine(const pb_launch *launch);
