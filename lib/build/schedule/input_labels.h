/* The words for the inputs of steps. A key hashes only their names, so a label can change. */
#pragma once

#include "core/json.h"

/* A new object with the same values, each under the words that `plan` has for its name. */
json_t *pb_inputs_labelled(const json_t *inputs);
/* The same, under the words that the first release hashed. */
json_t *pb_inputs_as_released(const json_t *inputs);
