/* The words for the inputs of steps. */
#pragma once

#include "core/json.h"

/* A new object with the same values, each under the words that `plan` has for its name. */
json_t *pb_inputs_labelled(const json_t *inputs);
