/*
 * Runs child programs, and ends them and this process on a timeout or a signal.
 *
 * The state is global, so there is one watchdog and one child at a time, on the program's one
 * thread. Everything in a pb_child is borrowed for the call.
 */
#pragma once

#include "core/text.h"

/* `report` goes to stderr on a timeout, and `eval_failure` to stdout on a timeout or a signal. Both
 * are borrowed until pb_watchdog_stop. */
void pb_watchdog_start(unsigned seconds, const char *report, const char *eval_failure);
/* Restores the signal handlers that the job should inherit. */
void pb_watchdog_stop(void);

typedef struct {
    const char *const *argv;
    const pb_strings *env; /* NAME=VALUE, added to ours; may be NULL */
    const char *dir;
    /* Gets each line of stdout and stderr, without its end. A failure kills the program. */
    int (*read_line)(char *line, size_t size, void *context);
    void *context;
    size_t output_limit; /* 0 for none */
    unsigned seconds;    /* after which it is killed, and the call fails; 0 for no limit */
} pb_child;

/* Runs a program in a process group of its own, with no input. Returns its exit status, or -1. It
 * does not wait for what the program has left in the background. */
int pb_child_run(const pb_child *child);
