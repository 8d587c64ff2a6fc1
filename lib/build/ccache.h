/* A compiler cache for each component, which outlasts its commits. */
#pragma once

#include "build/job.h"

/* Does nothing unless the job has ccache. */
int pb_ccache_set_up(const pb_step *component, pb_job *job);
