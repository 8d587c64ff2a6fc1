/*
 * The entry points of the verbs `hook` and `bind`, which set up a node for a job.
 *
 * The caller owns the options, and these functions only borrow them. They change the process's
 * environment and signal handlers, so only a program's one thread may call them.
 */
#pragma once

#include "core/text.h"

typedef enum { PB_NO_FORMAT, PB_FORMAT_SH, PB_FORMAT_DOTENV, PB_FORMAT_JSON } pb_hook_format;

typedef struct {
    const char *program;  /* this program, for commands that call it again */
    const char *data_dir; /* holds hooks/ and support/, and in an image its record */
    const char *sysroot;
    const char *target;                    /* GROUP/NAME */
    const char *expect, *record, *results; /* of the health check: two files and a folder */
    pb_strings dirs, skipped;
    pb_strings env; /* NAME=VALUE */
    pb_hook_format format;
    unsigned timeout; /* seconds, for hooks that name none; 0 for the default */
    bool no_defaults, explain, dry_run, sysfs_only;
    bool strict; /* bind: fail unless both CPUs and memory are bound */
} pb_hook_options;

void pb_hook_options_release(pb_hook_options *options);

/* These print their errors and return an exit code, unless they exec the job. */
int pb_hook_run(const pb_hook_options *options, const pb_strings *job);
int pb_hook_list(const pb_hook_options *options);
int pb_hook_print_facts(const pb_hook_options *options, const pb_strings *job);
int pb_hook_health(const pb_hook_options *options, bool as_json);
int pb_bind(const pb_hook_options *options, const pb_strings *job);

/* Takes 90, 90s, 15m and 2h. */
int pb_parse_duration(const char *text, unsigned *seconds);
/* The shell code that a failed run prints for `eval`, which cannot see our exit code. It ends a
 * script, but not an interactive shell. */
const char *pb_hook_eval_failure(void);
/* The program `primuscomm`: beside `program`, else on the PATH. The caller frees it. */
char *pb_comm_program(const char *program);
int pb_fail_without_comm_program(void);
/* Adds NAME=VALUE for what `primuscomm check` needs to know of this node. */
int pb_comm_check_variables(const pb_hook_options *options, pb_strings *env);
