/*
 * Finds the targets that GNU make is working on.
 *
 * make treats any file that is newer than its sources as finished, and removes a half-written one
 * only if it survives to do so. So each make is told to append a target to a journal before it
 * starts the target's commands, and to name the target in their environment.
 */
#pragma once

#include "core/text.h"

/* These set and clear the variables that turn the journal on. */
void pb_make_journal_enable(pb_strings *env, const char *journal);
void pb_make_journal_disable(pb_strings *env);

/* Adds the targets of the descendants of `first_process`, and every file that they have open for
 * writing. Returns false if the list is unreliable: a make is between two commands, or does not
 * have our variables. */
bool pb_make_jobs_running(pid_t first_process, pb_strings *targets);
/* If `line` is make's report of a failed target, returns that target as a new string; else NULL. */
char *pb_make_failed_target(const char *line);
