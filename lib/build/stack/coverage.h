/*
 * Finds the GPUs that a library in the image supports. An empty list means that this is unknown.
 *
 * The caller owns the lists.
 */
#pragma once

#include "build/stack/survey.h"

/* Adds every arch that the library has any code for, since some of its kernels exist for only one
 * GPU generation. */
int pb_coverage_of_library(const pb_survey *self, const char *path, pb_strings *code);
/* The HIP runtime has no kernels to read, so this looks for processor names in its strings. */
int pb_coverage_of_hip_runtime(const pb_survey *self, const char *path, pb_strings *named);
/* Adds the lists runs_on and ptx_on to `part`: the GPUs that both `code` and `also` support. `also`
 * may be NULL. */
void pb_coverage_list_gpus(json_t *part, pb_vendor vendor, const pb_strings *code,
                           const pb_strings *also);
