/* Runs a command in its own namespaces, over an overlay of unpacked layers. */
#pragma once

#include "core/tree.h"

/* Where the sandbox's own folder appears inside. Nothing below it reaches a layer. */
#define PB_INSIDE "/primusbuild"

/* A root that commands run in, one after another. All its paths are the host's. */
typedef struct {
    pb_scratch scratch;
    pb_strings stack; /* bottom first */
    char *upper;      /* what the commands changed */
    char *injected;   /* lies over the stack: mount points, and settings that must not ship */
    char *own;        /* appears as PB_INSIDE */
} pb_sandbox;

int pb_sandbox_open(pb_sandbox *sandbox, const char *work_dir, const pb_strings *stack);
void pb_sandbox_release(pb_sandbox *sandbox);

typedef struct {
    const char *const *argv;
    const pb_strings *env;
    const char *dir; /* NULL for the root */
    bool network;    /* the host's; otherwise only a loopback of its own */
    uint32_t uid, gid;
    /* Gets stdout and stderr. If NULL, the command has the tool's own terminal and streams. */
    int (*output)(void *context, const char *data, size_t size);
    void *context;
} pb_sandbox_command;

/* Returns the exit status, or -1. Every process that the command started is gone by then, and
 * goes when the tool dies. */
int pb_sandbox_run(const pb_sandbox *sandbox, const pb_sandbox_command *command);
