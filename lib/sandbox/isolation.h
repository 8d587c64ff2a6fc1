/* How steps are isolated from the host: in namespaces, or in a chroot where those are forbidden.
 * The choice is global to the process. */
#pragma once

#include "core/text.h"

/* Takes a value of --isolation, or NULL for "auto". Call it before any step starts. */
int pb_isolation_set(const char *name);
/* Resolves "auto" on the first call, and gives the same answer from then on. It is thread-safe. */
bool pb_isolation_is_chroot(const char *work_dir);
