/* A compiler cache for each component, which outlasts its commits. */
#pragma once

#include "build/job.h"

/* Both do nothing unless the job has ccache. The first makes the cache known. The second sends the
 * compilers through it, and so waits until `pre` has chosen them. */
int pb_ccache_share(const pb_step *component, pb_job *job);
int pb_ccache_route(const pb_step *component, pb_job *job);
/* Removes the cache if the job has left a secret in it. */
void pb_ccache_forget_secrets(const pb_step *component, pb_job *job);
