/* Host programs, and what this process may use. */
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

/* Returns the exit status (128 + N after signal N), or -1 if the program cannot be started.
 * It dies with the tool. */
int pb_process_run(const pb_command *command);
int pb_process_wait(pid_t pid);

/* The path of a program on the PATH or else in `usual_folder`, which may be empty; or NULL. */
char *pb_find_program(const char *name, const char *usual_folder);

/* The cores that this process may use. */
int pb_core_count(void);
/* The bytes of memory that it may use: the machine's, or its control group's. */
uint64_t pb_memory_limit(void);
double pb_now(void);
