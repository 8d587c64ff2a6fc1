/* The part of a failed step's log that is worth showing. */
#pragma once

#include "core/text.h"

/* Returns a new list of the log's last `count` lines. If a compiler's first errors lie above those,
 * they come first, followed by "...". Control characters are replaced. */
pb_strings pb_log_excerpt(const char *path, size_t count);
