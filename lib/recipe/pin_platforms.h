/* One lock file for all platforms. In the file, a pin's "platforms" lists those that use it, and a
 * pin without that member is for linux/amd64. A build reads and writes only its own platform's. */
#pragma once

#include "core/json.h"
#include "core/platform.h"

/* Both take and return lists by owner, and the results are new. */

/* The pins of `file` that the platform uses, or with NULL all of them, without that member. */
json_t *pb_pins_of_platform(json_t *file, const pb_platform *platform);
/* Returns `file` with `pins` in place of the platform's. A shared pin is updated for both. */
json_t *pb_pins_with_platform(json_t *file, const pb_platform *platform, json_t *pins);
