/* The packages that a base has installed, read from its files. None of its programs is run. */
#pragma once

#include "build/context.h"

/* A new object, or NULL on failure. It has "distribution" (os-release's ID) where that is known,
 * "unread" if a database was passed over, and "packages". Each of those has "type" (deb, rpm or
 * pypi), "name", "version" and "path", and may have "arch" and "epoch". */
json_t *pb_base_packages(const pb_build *build);
