/* The verb `doctor`: checks what this host can do, and suggests a fix for what it cannot. */
#pragma once

#include "core/json.h"

/* Returns a new array of {"name", "status", "detail"}, with a "cure" where there is one. A status
 * is "ok", "absent" (only some recipes or verbs need it) or "failed" (steps cannot run). */
json_t *pb_doctor_examine(const char *cache_dir, const char *data_dir);
