/* Runs a command in its own namespaces, over an overlay of unpacked layers; or in a chroot that
 * emulates both. A sandbox starts zeroed, and owns its strings and its scratch folder, which its
 * release removes. One thread uses it at a time. A command borrows all that it points to. */
#pragma once

#include "core/tree.h"
#include "sandbox/account.h"
#include "sandbox/volume.h"

/* Where the sandbox's own folder appears inside. Nothing below it reaches a layer. */
#define PB_INSIDE "/primusbuild"

/* An overlay takes 500 layers, of which two are ours. One of them may be an overlay itself. */
enum { PB_LAYERS_IN_ONE_MOUNT = 498, PB_LAYER_LIMIT = 2 * PB_LAYERS_IN_ONE_MOUNT - 1 };

/* A share: a file or folder of the host that appears below PB_INSIDE. */
typedef struct {
    char *name, *host_path;
    enum { PB_SHARE_WRITABLE, PB_SHARE_READ_ONLY, PB_SHARE_UNDER_OVERLAY } mode;
} pb_share;

/* A root that commands run in, one after another. All its paths are the host's. */
typedef struct {
    pb_scratch scratch;
    pb_strings stack;    /* bottom first */
    char *upper;         /* what the commands changed */
    char *injected;      /* lies over the stack: mount points, and settings that must not ship */
    char *own;           /* appears as PB_INSIDE; reach it through boundary.h */
    pb_strings tmp;      /* the folders that make up /tmp, bottom first; see tmp.h */
    size_t tmp_of_image; /* how many of them are the image's */
    PB_LIST(pb_share) shares;
    pb_strings devices; /* the host's, beyond the usual ones */
    bool on_host;
    bool is_plain;
    bool is_chroot;
    /* If positive, a lock on the folder of pb_sandbox_start_from, which the release closes. */
    int start_lock;
} pb_sandbox;

int pb_sandbox_open(pb_sandbox *sandbox, const char *work_dir, const pb_strings *stack);
/* Opens a sandbox that looks like a container: it has no PB_INSIDE, /tmp is a folder like any
 * other, and /etc/hosts and /etc/resolv.conf are read-only. */
int pb_sandbox_open_plain(pb_sandbox *sandbox, const char *work_dir, const pb_strings *stack);
/* Resolves the symlinks in a volume's path, and makes its mount point outside any layer. */
int pb_sandbox_reserve(const pb_sandbox *sandbox, pb_volume *volume);
/* For `install`: commands run on the host itself, and only their leftover processes are killed. */
int pb_sandbox_open_host(pb_sandbox *sandbox, const char *work_dir);
void pb_sandbox_release(pb_sandbox *sandbox);

/* Moves all that its commands have written, except to writable shares, into the new folder `dir`.
 * No command may follow. */
int pb_sandbox_move_changes(pb_sandbox *sandbox, const char *dir);
/* Makes commands see the changes in such a folder, in place of those made so far. It is only read.
 */
int pb_sandbox_start_from(pb_sandbox *sandbox, const char *dir);

/* Adds a share, or changes the mode of the one that has its name. The strings are copied. */
int pb_sandbox_share(pb_sandbox *sandbox, const pb_share *share);
/* Returns, for the caller to free, the path at which commands see `name`: a share, or something in
 * the sandbox's own folder. */
char *pb_sandbox_inside(const pb_sandbox *sandbox, const char *name);
/* The share that holds `name`, a path below PB_INSIDE; or NULL. */
pb_share *pb_sandbox_find_share(const pb_sandbox *sandbox, const char *name);

typedef struct {
    const char *const *argv;
    const pb_strings *env;
    const char *dir;    /* NULL for the root */
    bool network;       /* the host's; otherwise only a loopback of its own */
    pb_account account; /* borrowed */
    /* Gets stdout and stderr. If NULL, the command has the tool's own terminal and streams. */
    int (*output)(void *context, const char *data, size_t size);
    void *context;
    /* Polled while the command runs, if `output` is set. Returns the seconds to the next call. */
    double (*watch)(void *context, pid_t first_process);
    void *watch_context;
    bool discard_changes; /* to the root; those to /tmp and the shares stay */
    pb_volumes volumes;   /* borrowed */
    const char *hosts;    /* more lines for /etc/hosts, or NULL */
} pb_sandbox_command;

/* Returns the exit status, or -1. Every process that the command started has ended by then, and is
 * killed if this program dies. */
int pb_sandbox_run(const pb_sandbox *sandbox, const pb_sandbox_command *command);
