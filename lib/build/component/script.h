/* A component's commands, as command lines for its shell. */
#pragma once

#include "build/job.h"

typedef enum { PB_PRE, PB_RUN, PB_POST } pb_phase;

typedef struct {
    pb_strings phases[3]; /* expanded */
    pb_strings shell;     /* empty: chosen by what the root has */
} pb_script;

#define PB_POST_INPUT "post"
/* It follows each command, because -e lets a failed `a && b` pass. */
#define PB_STATUS_GUARD                                                                            \
    "\nprimusbuild_status=$?; [ $primusbuild_status = 0 ] || exit $primusbuild_status\n"

/* An empty one is. */
bool pb_is_posix_shell(const pb_strings *shell);
/* The name by which the job starts sh. */
const char *pb_plain_shell(const pb_job *job);
/* Adds -c, unless the words end in it. */
void pb_shell_await_command(pb_strings *shell);

/* Expands `texts` into `commands`, and makes them the input `name` of `step`. */
int pb_commands_describe(const pb_texts *texts, const pb_arch_list *arch, pb_step *step,
                         const char *name, pb_strings *commands);
/* Does so for pre, run, post and the shell. */
int pb_script_describe(pb_script *script, const pb_component *component, const pb_arch_list *arch,
                       pb_step *step);
void pb_script_release(pb_script *script);

/* Runs one command, and returns its exit status or -1. */
int pb_script_try(const pb_script *script, pb_job *job, const char *command);
/* Runs these phases in one shell; each starts in the job's folder. The job keeps the variables that
 * they export. */
int pb_script_run(const pb_script *script, pb_job *job, pb_phase first, pb_phase last);
