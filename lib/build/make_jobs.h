/* Which targets GNU make is working on. make takes any file that is newer than its sources for
 * finished, and cleans up after a job only if it lives to do so. So each make is told to add a
 * target to a journal before its recipe starts, and to name it in that recipe's environment. */
#pragma once

#include "core/text.h"

/* Sets and clears the variables that tell make so. */
void pb_make_jobs_enlist(pb_strings *env, const char *journal);
void pb_make_jobs_dismiss(pb_strings *env);

typedef enum {
    PB_JOBS_KNOWN,  /* every target in the journal is finished, or is among the running */
    PB_JOBS_MOVING, /* a make is between two commands; ask again */
    PB_JOBS_UNTOLD, /* a make runs that our variables did not reach */
} pb_jobs_view;

/* Looks at the descendants of `first_process`. */
pb_jobs_view pb_make_jobs_running(pid_t first_process, pb_strings *targets);
