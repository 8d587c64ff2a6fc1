/* The build record: what an image says of how it was built. */
#pragma once

#include "build/context.h"

/* A new object: the entry of a component's step in the build record. */
json_t *pb_component_record(const pb_step *step);
/* A new object: the build record. */
json_t *pb_build_record(const pb_build *build);
