/* The GPUs that a library of the image can use. A list of code that stays empty is not known. */
#pragma once

#include "build/stack/survey.h"

/* Adds the names in all its containers: such a library has kernels for single GPU generations. */
int pb_coverage_of_library(const pb_survey *self, const char *path, pb_strings *code);
/* It is known by its table of the processors that it can drive. */
int pb_coverage_of_hip_runtime(const pb_survey *self, const char *path, pb_strings *named);
/* Gives `part` the lists runs_on and ptx_on: the GPUs that both lists of code fit. `also` may be
 * NULL. */
void pb_coverage_list_gpus(json_t *part, pb_vendor vendor, const pb_strings *code,
                           const pb_strings *also);
