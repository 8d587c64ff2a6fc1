/* Which targets GNU make is working on. make takes any file that is newer than its sources for
 * finished, and cleans up after a job only if it lives to do so. So each make is told to add a
 * target to a journal before its recipe starts, and to name it in that recipe's environment. */
#pragma once

#include "core/text.h"

/* Sets and clears the variables that tell make so. */
void pb_make_jobs_enlist(pb_strings *env, const char *journal);
void pb_make_jobs_dismiss(pb_strings *env);

/* Looks at the descendants of `first_process`. Any file that one has open for writing counts too.
 * Returns false if it cannot tell: a make is between two commands, or was not reached by our
 * variables. */
bool pb_make_jobs_running(pid_t first_process, pb_strings *targets);
/* The target that a line of make's output says has failed, as its Makefile names it; or NULL. */
char *pb_make_failed_target(const char *line);
