/* build.json: how a node builds a component again. Its texts are templates that still hold the
 * prefix and the arch list. */
#pragma once

#include "build/component/component.h"

int pb_rebuild_plan_write(const pb_step *component, json_t *plan);
