/* Parses and execs the job's command line. Returned strings are borrowed from the node. */
#pragma once

#include "hook/node.h"

/* Where the parts of the command are, as indexes into `node->job`. */
typedef struct {
    size_t program;     /* after `env` and its settings */
    const char *python; /* the interpreter that runs it, or NULL if it is no Python program */
    size_t options;     /* torchrun's first option, or 0 if it is not torchrun */
    size_t script;      /* what torchrun starts */
} pb_job_command;

pb_job_command pb_job_command_parse(pb_node *node);
/* The value of one of torchrun's options, such as nproc-per-node; "" for a switch, or NULL. */
const char *pb_job_torchrun_option(pb_node *node, const pb_job_command *command, const char *name);
/* Whether `word` is that option, spelled with - or _. */
bool pb_is_option(const char *word, const char *name);
/* Searches the PATH, and returns NULL if the program is not there. */
const char *pb_node_find_program(pb_node *node, const char *name);
/* Execs the job. Returns 126 or 127 if that fails, as a shell does. */
int pb_job_exec(pb_node *node);
