/* Running programs on the host, and the cores and memory that this process may use. A pb_command
 * borrows all that it points to. Any thread may call these. */
#pragma once

#include "core/text.h"

typedef struct {
    const char *const *argv;
    const char *const *env; /* NAME=VALUE, added to ours */
    const char *dir;
    const char *input;
    pb_buffer *output; /* required; gets stderr too unless `errors` is set */
    pb_buffer *errors;
} pb_command;

/* Returns the exit status (128 + N after signal N), or -1 if the program cannot be started. The
 * program is killed if this process dies. */
int pb_process_run(const pb_command *command);
int pb_process_wait(pid_t pid);

/* Searches the PATH and then `usual_folder`, which may be "". Returns a path to free, or NULL. */
char *pb_find_program(const char *name, const char *usual_folder);

/* The cores that this process may use. */
int pb_core_count(void);
/* The bytes of memory that this process may use: the host's, or its cgroup's limit. */
uint64_t pb_memory_limit(void);
double pb_now(void);
