/*
 * Runs a component's `pre`, `run` and `post` commands in its shell.
 *
 * A pb_script owns its lists, and the component's step owns the script.
 */
#pragma once

#include "build/runner.h"

typedef enum { PB_PRE, PB_RUN, PB_POST } pb_phase;

typedef struct {
    pb_strings phases[3]; /* expanded */
    pb_strings shell;     /* if empty, bash or else sh */
} pb_script;

#define PB_POST_INPUT "post"
/* This follows each command, because `set -e` ignores a failed `a && b`. */
#define PB_STATUS_GUARD                                                                            \
    "\nprimusbuild_status=$?; [ $primusbuild_status = 0 ] || exit $primusbuild_status\n"

/* An empty list stands for the default shell, which is a POSIX shell. */
bool pb_is_posix_shell(const pb_strings *shell);
/* Returns "sh" if that is on the runner's PATH, else "/bin/sh". */
const char *pb_plain_shell(const pb_runner *runner);
/* Appends -c, unless the last word already ends in that option. */
void pb_shell_add_c_option(pb_strings *shell);

/* Expands `texts` into `commands`, and makes them the input `name` of `step`. */
int pb_commands_describe(const pb_texts *texts, const pb_arch_list *arch, pb_step *step,
                         const char *name, pb_strings *commands);
/* Calls pb_commands_describe for pre, run, post and the shell. */
int pb_script_describe(pb_script *script, const pb_component *component, const pb_arch_list *arch,
                       pb_step *step);
void pb_script_release(pb_script *script);

/* Runs one command, and returns its exit status or -1. */
int pb_script_try(const pb_script *script, pb_runner *runner, const char *command);
/* Runs these phases in one shell. Each starts in the runner's working folder, and the runner keeps
 * the variables that they export. */
int pb_script_run(const pb_script *script, pb_runner *runner, pb_phase first, pb_phase last);
