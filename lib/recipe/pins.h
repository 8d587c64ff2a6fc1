/* Searches and compares the pins that lock.h describes. Returned values are borrowed. */
#pragma once

#include "core/json.h"

/* The owner's pin that answers `request`, or NULL. `pins` holds lists by owner. */
json_t *pb_pins_match(const json_t *pins, const char *owner, const json_t *request);
/* The pin of `pins`, a list, that answers the same kind of request as `request` and agrees with it
 * in the most members; or NULL. */
json_t *pb_pins_closest(const json_t *pins, const json_t *request);
/* The pin's package of that name, in any spelling that pip takes for it; or NULL. */
json_t *pb_pin_find_package(const json_t *pin, const char *name);
/* Prints a line for each commit, digest and package that differs between `before` and `now`. Both
 * hold lists of pins by owner. */
void pb_pins_print_changes(const json_t *before, json_t *now);
