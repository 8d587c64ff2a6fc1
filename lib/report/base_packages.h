/*
 * Lists the packages that a base has installed, from its files. None of the base's programs is run.
 */
#pragma once

#include "build/context.h"

/* Returns a new object, or NULL on failure. It has "packages", "distribution" (os-release's ID) if
 * that is known, and "unread" if a database was skipped. Each package has "type" (deb, rpm or
 * pypi), "name", "version" and "path", and may have "arch" and "epoch". */
json_t *pb_base_packages(const pb_build *build);
