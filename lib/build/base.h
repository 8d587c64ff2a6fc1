/* The images that a build starts from. */
#pragma once

#include "build/context.h"

enum { PB_PARALLEL_PULLS = 4 };

/* An empty one, which the build owns. */
pb_base *pb_base_new(pb_build *build);
void pb_base_release(pb_base *base);
/* Pins the image at `location`, and reads the config that it has for `platform`. */
int pb_base_load(pb_build *build, pb_base *base, const pb_location *location,
                 const pb_platform *platform);
/* Makes `step`, which is of this kind, stand for the layers of a loaded base. */
extern const pb_step_kind pb_base_kind;
void pb_base_attach(pb_step *step, pb_base *base);

/* Takes the variables that steps start with from the config of the build's base. */
void pb_base_read_env(pb_build *build);
/* Adds to the pending error how to move the pin, if a base's content is gone. */
int pb_base_failure(const pb_build *build);
