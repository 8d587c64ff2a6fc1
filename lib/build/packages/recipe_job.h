/* The job of a recipe's step, whose root knows the packages of all the layers below. */
#pragma once

#include "build/job.h"

/* Opens a root made of `below`, with the base's variables. The linker cache and dpkg's status
 * are those of the whole stack. */
int pb_job_open(pb_job *job, pb_step *step, const pb_steps *below);
/* The same, but the linker cache is left to the caller. */
int pb_job_open_unlinked(pb_job *job, pb_step *step, const pb_steps *below);
/* Gives it the host's network, with the proxies and certificates that it takes to use it. */
int pb_job_connect(pb_job *job);
/* Runs ldconfig, where the root has it. */
int pb_job_link_libraries(pb_job *job, bool make_symlinks);

/* Makes the changes the step's result. */
int pb_job_commit(pb_job *job, const pb_layer_rules *rules);
/* The two ends of that, for a folder in normal form. `find` may be NULL. */
void pb_step_note_form(pb_step *step, const pb_normal_form *form);
int pb_step_pack(pb_step *step, const char *dir, pb_normal_form *form, pb_deflated_finder *find,
                 void *context);
/* Adds the device code in `root`, and the libraries that it needs, to the step's record. */
int pb_step_scan(pb_step *step, const char *root);
