/* dpkg's status file as a component sees it also lists the build packages. So a component ships
 * only the entries that it changed, in its record, and they are merged in where they are needed. */
#pragma once

#include "build/step.h"
#include "sandbox/sandbox.h"

#define PB_DPKG_STATUS "var/lib/dpkg/status"

/* Adds each stanza of such a file under NAME:ARCHITECTURE. */
int pb_dpkg_status_parse(const char *text, json_t *stanzas);
/* The first line of a stanza's field, which is empty if it has none. */
char *pb_dpkg_field(const char *stanza, const char *name);
/* Moves the changes out of the sandbox's upper folder into `record`. */
int pb_dpkg_status_take_changes(const pb_sandbox *sandbox, json_t *record);
/* Adds all that the keys of `packages` depend on, however indirectly, as keys too. */
int pb_dpkg_status_add_needs(const pb_strings *stack, json_t *packages);
/* If any of `steps` has changes, writes the merged file of their `stack` below `root`. */
int pb_dpkg_status_write(const pb_steps *steps, const pb_strings *stack, const char *root);
