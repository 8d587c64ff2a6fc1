/* Detects GPU driver libraries in an image. They must come from the node, to match its kernel. */
#pragma once

#include <stdbool.h>

/* Whether a file would be loaded in place of the host's GPU driver. */
bool pb_shadows_host_driver(const char *path);
void pb_warn_of_driver(const char *step, const char *path);
