/*
 * Surveys an image's GPU stack: finds its libraries, and the GPUs that each supports.
 *
 * The caller frees the JSON and the paths that are returned.
 */
#pragma once

#include "build/context.h"

typedef struct {
    pb_step *step;
    pb_strings stack;
    json_t *torch; /* as in torch.h, or NULL */
} pb_survey;

/* Returns a new object, or NULL on failure:
 *   torch    as in torch.h, if the image has it
 *   no_rdma  why the image's UCX cannot use RDMA, if so
 *   parts    for each: name, vendor, cure; from (a step) and path, unless it is absent; and
 *            runs_on and ptx_on, which list processors, unless that cannot be told */
json_t *pb_survey_make(pb_step *step);

/* The newest library whose name matches `pattern`, of those that PyTorch has loaded or brings, or
 * else of the system's. Returns its path in the image without symlinks, or NULL. */
char *pb_survey_find_library(const pb_survey *survey, const char *pattern);
/* The same, but it searches only the system's library folders. */
char *pb_survey_find_system_library(const pb_survey *survey, const char *pattern);
