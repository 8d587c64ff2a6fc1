/* apt's settings and output, as the base and every job need them. */
#pragma once

#include "build/job.h"

#define PB_APT_LIST_OPTIONS "-qq --print-uris -o Acquire::ForceHash=SHA256"

/* The host's settings for reaching mirrors (proxies, expired Release files), as apt.conf text. */
char *pb_apt_host_settings(void);
/* Where the job's root has apt, gives it settings that never reach a layer. */
int pb_apt_inject_settings(const pb_job *job);
/* Adds the packages that apt-get printed under PB_APT_LIST_OPTIONS to a pin's list. */
int pb_apt_read_uris(const char *text, json_t *list);
