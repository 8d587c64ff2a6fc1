/*
 * Configures apt in a sandbox, and parses the download list that it prints.
 *
 * The caller frees the strings and lists that are returned.
 */
#pragma once

#include "build/runner.h"

#define PB_APT_LIST_OPTIONS "-qq --print-uris -o Acquire::ForceHash=SHA256"
#define PB_APT_STATE_OPTIONS                                                                       \
    "-o Dir::State::Lists=" PB_INSIDE "/apt/lists -o Dir::Cache=" PB_INSIDE "/apt"

/* The host's settings for reaching mirrors (proxies, expired Release files), as apt.conf text. */
char *pb_apt_host_settings(void);
/* If the runner's root has apt, adds settings for it that never reach a layer. */
int pb_apt_inject_settings(const pb_runner *runner);
/* Adds the packages that apt-get printed under PB_APT_LIST_OPTIONS to a pin's list. */
int pb_apt_read_uris(const char *text, json_t *list);
/* Returns the apt-get command that prints that list for `names`. */
pb_strings pb_apt_list_command(const pb_strings *names);
/* Returns apt_preferences(5) stanzas for a map of names to versions, which may be NULL. */
char *pb_apt_version_preferences(json_t *versions, int priority);
/* Makes the runner's apt prefer these versions to all others. */
int pb_apt_keep_versions(const pb_runner *runner, json_t *versions);
