/*
 * Parses Slurm's compressed lists of hosts and of task counts.
 *
 * The hook runner in lib/hook links this file too, so it uses nothing but libc. It allocates
 * nothing and keeps no state, and any thread may call it.
 */
#pragma once

#include <stdbool.h>

enum { HOSTLIST_ERROR_BYTES = 80 };

/* `name` is valid only during the call. Returns whether to go on to the next host. */
typedef bool comm_host_visitor(const char *name, void *context);

/* Visits the hosts of a list such as gpu[01-03,7],rack[1-2]n[08-10], in order. Returns false, with
 * the reason in `error`, if it comes to a malformed part. */
bool comm_hostlist_visit(const char *list, comm_host_visitor *visit, void *context,
                         char error[HOSTLIST_ERROR_BYTES]);

/* Reads the next item of a list such as 8(x3),4, and moves `*list` past it. That list is eight
 * tasks on each of three nodes, and then four on one node. Returns false at the end. */
bool comm_task_counts_next(const char **list, long *tasks, long *nodes);
