/* The base's own mirror, as its apt sources name it. */
#pragma once

#include "build/job.h"

/* Gives the job a source for `suite` on that mirror, with the base's components and keys. Returns
 * 1, or 0 if the base has a source of that suite already, or -1. */
int pb_apt_mirror_add_suite(const pb_job *job, const char *suite);
