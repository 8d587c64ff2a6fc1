/*
 * The build record: the JSON inside an image that says what it was built from, and for which archs.
 *
 * Both functions return a new object, which the caller frees.
 */
#pragma once

#include "build/context.h"

/* Returns one component's entry in the build record. */
json_t *pb_component_build_record(const pb_step *step);
/* Returns the whole build record. */
json_t *pb_build_record(const pb_build *build);
