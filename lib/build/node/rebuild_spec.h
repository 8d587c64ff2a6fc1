/*
 * Generates a rebuild kit's build.json, which tells a node how to build the component again. Its
 * texts are templates in which the prefix and the arch list are not yet expanded.
 */
#pragma once

#include "build/component/component.h"

/* Fills in `spec`, an empty object that the caller owns. */
int pb_rebuild_spec_write(const pb_step *component, json_t *spec);
