/* Runs the programs of python/, each of which answers with a JSON object. */
#pragma once

#include "build/job.h"

/* A job's read-only folder for what the host hands to those programs. */
#define PB_PYTHON_INPUTS "inputs"

/* These return a new reference, or NULL with the program's refusal as the error. */
json_t *pb_python_program_on_host(const pb_build *build, const char *name, const pb_strings *words);
/* `inputs` is the folder that pb_python_programs_lend gave. */
json_t *pb_python_program_in_job(pb_job *job, const char *inputs, const char *name,
                                 const json_t *task);
/* The same, with only the standard library to import from. */
json_t *pb_python_program_without_site(pb_job *job, const char *inputs, const char *name,
                                       const json_t *task);
/* Shows the programs to a job, and sets `inputs` to a new folder that it can read.
 * The host only ever writes there, where no command can have left a symlink. */
int pb_python_programs_lend(pb_job *job, char **inputs);
/* Sets `command` to the words that start the host's uv inside the job, if the host has one. */
int pb_python_lend_uv(pb_job *job, pb_strings *command);
