/*
 * The operation that runs a command in a stage: a Dockerfile's RUN.
 *
 * The step borrows its pb_exec, so that and all that it points to must live as long as the build.
 */
#pragma once

#include "build/runner.h"
#include "ops/agent_relay.h"
#include "ops/snapshot.h"

typedef struct {
    enum {
        PB_MOUNT_BIND,
        PB_MOUNT_CACHE,
        PB_MOUNT_TMPFS,
        PB_MOUNT_SECRET,
        PB_MOUNT_SSH,
        PB_MOUNT_SCRIPT
    } kind;
    const char *target;   /* absolute; NULL for a secret that is only a variable */
    const char *id;       /* of a cache, a secret or an agent; a script's text */
    const char *variable; /* that gets a secret, or NULL */
    pb_steps from;        /* what is bound, or what a new cache starts with */
    const char *source;   /* the path in that */
    bool is_exclusive;    /* one step at a time may have the cache */
    uint32_t uid, gid, mode;
    uint64_t size;
    bool is_read_only, is_required;
} pb_mount;

/* One RUN instruction, with its variables expanded. */
typedef struct {
    pb_op op;
    pb_strings argv, env;
    pb_strings proxies; /* variables that are in no key */
    const char *dir, *user;
    bool network;
    PB_LIST(pb_mount) mounts;
} pb_exec;

pb_step *pb_exec_add(pb_build *build, const char *name, const pb_steps *below, pb_exec *exec);

/* The locks and relays that a running step's mounts hold. Release them once the command has
 * ended. */
typedef struct {
    PB_LIST(int) locks; /* of caches */
    PB_LIST(pb_agent_relay *) relays;
} pb_mount_resources;

void pb_mount_resources_release(pb_mount_resources *resources);
/* Gives the runner its volumes and secrets. Waits for cache mounts that other steps have locked. */
int pb_mounts_prepare(pb_runner *runner, const pb_exec *exec, pb_mount_resources *resources);
