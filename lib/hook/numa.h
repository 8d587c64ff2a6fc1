/*
 * Binds this process to a NUMA node, as far as the machine and the container allow.
 *
 * The text of a result belongs to the node.
 */
#pragma once

#include "hook/node.h"

/* `text` names the CPUs or NUMA node that the kernel reports afterwards, or the reason for a
 * failure. */
typedef struct {
    bool bound;
    const char *text;
} pb_binding;

/* Never takes a CPU that the process did not have. */
pb_binding pb_numa_bind_cpus(pb_node *node, long numa_node);
pb_binding pb_numa_bind_memory(pb_node *node, long numa_node);
