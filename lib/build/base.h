/*
 * Pins and loads the images that a build starts from.
 *
 * The build owns each pb_base, and releases it in pb_build_free.
 */
#pragma once

#include "build/context.h"

enum { PB_PARALLEL_PULLS = 4 };

/* Returns a new, empty base. */
pb_base *pb_base_new(pb_build *build);
void pb_base_release(pb_base *base);
/* Pins the image at `location`, and reads the config that it has for `platform`. */
int pb_base_load(pb_build *build, pb_base *base, const pb_location *location,
                 const pb_platform *platform);
/* The kind of a step that stands for a base's layers. pb_base_attach links it to a loaded base. */
extern const pb_step_kind pb_base_kind;
void pb_base_attach(pb_step *step, pb_base *base);

/* Sets `build->base_env` from the config of the build's base. */
void pb_base_read_env(pb_build *build);
/* If a pinned base is gone upstream, adds a hint on how to update the pin. Returns -1. */
int pb_base_failure(const pb_build *build);
