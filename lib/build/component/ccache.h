/* Gives each component its own ccache folder in the cache, which is kept across commits. */
#pragma once

#include "build/runner.h"

/* Both do nothing if ccache is off or not installed, except that the second fails under `ccache:
 * true`. The first mounts the folder. The second sends the compilers through ccache, so call it
 * after `pre` has chosen them. */
int pb_ccache_share(const pb_step *component, pb_runner *runner);
int pb_ccache_route(const pb_step *component, pb_runner *runner);
/* Removes the ccache folder if a command has left a secret in it. */
void pb_ccache_purge_secrets(const pb_step *component, pb_runner *runner);
