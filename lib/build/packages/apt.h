/* apt's settings and output, as the base and every job need them. */
#pragma once

#include "build/job.h"

#define PB_APT_LIST_OPTIONS "-qq --print-uris -o Acquire::ForceHash=SHA256"
#define PB_APT_STATE_OPTIONS                                                                       \
    "-o Dir::State::Lists=" PB_INSIDE "/apt/lists -o Dir::Cache=" PB_INSIDE "/apt"

/* The host's settings for reaching mirrors (proxies, expired Release files), as apt.conf text. */
char *pb_apt_host_settings(void);
/* Where the job's root has apt, gives it settings that never reach a layer. */
int pb_apt_inject_settings(const pb_job *job);
/* Adds the packages that apt-get printed under PB_APT_LIST_OPTIONS to a pin's list. */
int pb_apt_read_uris(const char *text, json_t *list);
/* The apt-get that prints those lines for `names`, in a job that is choosing versions. */
pb_strings pb_apt_list_command(const pb_strings *names);
/* The records of apt_preferences(5) for a map of names to versions, which may be NULL. */
char *pb_apt_version_preferences(json_t *versions, int priority);
/* Has the job's apt take these versions, whatever else there is. */
int pb_apt_keep_versions(const pb_job *job, json_t *versions);
