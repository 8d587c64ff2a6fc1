/* A verb's builds: one for each platform of --platform, or else one for the host. The struct owns
 * the builds and their options, and must stay in place until it is released. */
#pragma once

#include "verbs.h"

typedef struct {
    pb_builds all;
    pb_build *builds[PB_PLATFORM_COUNT];
    pb_build_options options[PB_PLATFORM_COUNT];
    json_t *pins; /* that they share */
} pb_platform_builds;

/* Opens each build in turn, which pins its inputs. `all.current` is set even after a failure. */
int pb_platform_builds_open(pb_platform_builds *self, const pb_arguments *arguments);
void pb_platform_builds_release(pb_platform_builds *self);
/* Moves the steps of one build's result to `all`. Among several, each gets its "platform". */
void pb_platform_add_steps(const pb_build *build, json_t *steps, json_t *all);
