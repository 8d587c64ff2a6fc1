/* The job's command line. */
#pragma once

#include "hook/node.h"

/* Places in the node's `job`. */
typedef struct {
    size_t program;     /* after `env` and its settings */
    const char *python; /* the interpreter that runs it, or NULL if it is no Python program */
    size_t options;     /* torchrun's first option, or 0 if it is not torchrun */
    size_t script;      /* what torchrun starts */
} pb_launch_shape;

pb_launch_shape pb_launch_inspect(pb_node *node);
/* The value of one of torchrun's options, such as nproc-per-node; "" for a switch, or NULL. */
const char *pb_launch_torchrun_option(pb_node *node, const pb_launch_shape *shape,
                                      const char *name);
/* Whether `word` is that option, spelled with - or _. */
bool pb_is_option(const char *word, const char *name);
/* On the PATH; NULL if it is not there. */
const char *pb_node_find_program(pb_node *node, const char *name);
/* Execs the job. Returns 126 or 127 if that fails, as a shell does. */
int pb_launch(pb_node *node);
