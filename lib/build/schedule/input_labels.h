/* The labels that the verb `plan` prints for the inputs of steps. */
#pragma once

#include "core/json.h"

/* Returns a new object with the same values, and with labels in place of the inputs' names. */
json_t *pb_inputs_labelled(const json_t *inputs);
