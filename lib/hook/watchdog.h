/* Ends this process, and the hook's, when the time is up or a signal asks for it. */
#pragma once

#include "core/text.h"

/* `report` goes to stderr if the time runs out, and `farewell` to stdout at any such end. Both must
 * last until the next call. */
void pb_watchdog_start(unsigned seconds, const char *report, const char *farewell);
/* Leaves the signals as the job is to inherit them. */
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
