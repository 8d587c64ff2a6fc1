/*
 * Splits and merges dpkg's status file.
 *
 * The file that a component sees also lists the build packages, which do not ship. So only the
 * stanzas that the component changed are kept, in its cache entry, and they are merged in later.
 */
#pragma once

#include "build/step.h"
#include "sandbox/sandbox.h"

#define PB_DPKG_STATUS "var/lib/dpkg/status"

/* Adds each stanza of a status file to `stanzas`, under the key NAME:ARCHITECTURE. */
int pb_dpkg_status_parse(const char *text, json_t *stanzas);
/* Returns the first line of a stanza's field as a new string, which is empty if the field is
 * absent. */
char *pb_dpkg_field(const char *stanza, const char *name);
/* Moves the changed stanzas from the sandbox's upper folder into the given cache entry. */
int pb_dpkg_status_take_changes(const pb_sandbox *sandbox, json_t *record);
/* `packages` has package names as keys. This adds their direct and indirect dependencies. */
int pb_dpkg_status_add_needs(const pb_strings *stack, json_t *packages);
/* If any of `steps` changed the status, writes the merged file for their `stack` under `root`. */
int pb_dpkg_status_write(const pb_steps *steps, const pb_strings *stack, const char *root);
