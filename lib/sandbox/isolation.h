/* How steps are kept apart from the host: in namespaces, or where those are forbidden in a chroot.
 */
#pragma once

#include "core/text.h"

/* Takes a value of --isolation, or NULL for "auto". Call it before any step starts. */
int pb_isolation_ask(const char *name);
/* Settles "auto" on the first call. The answer then holds for the whole process. */
bool pb_isolation_is_chroot(const char *work_dir);
