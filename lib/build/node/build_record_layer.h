/*
 * The step that writes record.json: the build record, extended by what the install hook compares
 * with a node.
 */
#pragma once

#include "build/context.h"

/* `below` are the base, the shipped packages and the components. */
int pb_build_record_layer_add(pb_build *build, const pb_steps *below);
