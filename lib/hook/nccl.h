/*
 * Reads the settings that NCCL and RCCL take from nccl.conf and rccl.conf.
 *
 * Returned strings are borrowed from the node or from the environment.
 */
#pragma once

#include "hook/node.h"

/* The value that a configuration file gives a variable, or NULL. `*file`, unless NULL, names it. */
const char *pb_nccl_configured(pb_node *node, const char *name, const char **file);
/* The value that the library will see: the environment's, else a file's; NULL if it is empty. */
const char *pb_nccl_setting(pb_node *node, const char *name);
