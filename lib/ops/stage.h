/* The steps that work on a Dockerfile's finished stage. The build owns them. */
#pragma once

#include "build/context.h"

/* Adds the image's first step, which stands for all of `steps`. */
pb_step *pb_stage_add(pb_build *build, const char *name, const pb_steps *steps);

typedef struct {
    pb_arch_list arch;
    const char *variable; /* that the list is from, or NULL */
    bool only_warns;
} pb_verify;

/* Adds a step that verifies the device code that `steps` add to their base. It takes ownership of
 * `verify.arch`. */
void pb_verify_add(pb_build *build, const pb_steps *steps, pb_verify verify);
/* Returns a new verdict (see gpu/verdict.h), or NULL if the step is of another kind or found no
 * code. */
json_t *pb_verify_verdict(const pb_step *step);
