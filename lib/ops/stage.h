/* The operations on a Dockerfile's finished stage. */
#pragma once

#include "build/context.h"

/* Adds the image's first step, which stands for all these. */
pb_step *pb_stage_add(pb_build *build, const char *name, const pb_steps *steps);

typedef struct {
    pb_arch_list arch;
    const char *variable; /* that the list is from, or NULL */
    bool only_warns;
} pb_verify;

/* Holds the device code that these steps add to their base against an arch list. It takes that. */
void pb_verify_add(pb_build *build, const pb_steps *steps, pb_verify verify);
/* A new object, as in gpu/verdict.h; or NULL if the step is of another kind, or has found no code.
 */
json_t *pb_verify_verdict(const pb_step *step);
