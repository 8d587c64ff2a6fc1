/* A TOML reader for registries.conf. Debian 12 has no TOML library for C. */
#pragma once

#include "core/json.h"

/* A new object, or NULL with the error set. Numbers and dates become null. */
json_t *pb_toml_read(const char *path);
