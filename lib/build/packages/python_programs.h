/*
 * Runs the programs in python/, on the host or in a sandbox. Each answers with a JSON object.
 *
 * The caller frees the answer, and the path `inputs`.
 */
#pragma once

#include "build/runner.h"

/* The read-only folder under /primusbuild that holds the programs' input files. */
#define PB_PYTHON_INPUTS "inputs"

/* These return the answer, or NULL with the program's message as the error. */
json_t *pb_python_program_on_host(const pb_build *build, const char *name, const pb_strings *words);
/* `inputs` is the folder from pb_python_programs_mount. */
json_t *pb_python_program_in_sandbox(pb_runner *runner, const char *inputs, const char *name,
                                     const json_t *task);
/* The same, but Python can import only its standard library. */
json_t *pb_python_program_without_site(pb_runner *runner, const char *inputs, const char *name,
                                       const json_t *task);
/* Mounts the programs, and sets `inputs` to a new host folder that the sandbox can only read. So no
 * command can have left a symlink where the host writes. */
int pb_python_programs_mount(pb_runner *runner, char **inputs);
/* If the host has uv, mounts it, and sets `command` to the words that start it in the sandbox. */
int pb_python_mount_uv(pb_runner *runner, pb_strings *command);
