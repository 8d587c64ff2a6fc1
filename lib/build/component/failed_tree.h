/*
 * Keeps what a component's failed commands left, for `run --step`: the build tree, the changes to
 * the image and to /tmp, and the variables.
 *
 * All of it lives in the build tree's folder, and the component's next build removes it.
 */
#pragma once

#include "build/component/build_tree.h"

/* Moves that state from the runner into the folder of `tree`. `prepared` holds the variables from
 * before the first command. Returns whether the state was kept, and leaves the pending error
 * alone. */
bool pb_failed_tree_keep(pb_build_tree *tree, pb_runner *runner, const pb_strings *prepared);

/* Mounts the failed tree in an open runner, if the component's inputs have not changed since.
 * Returns 1 and sets `env` to the failed build's variables, or returns 0 or -1. Changes that are
 * made in the runner do not reach the kept tree. */
int pb_failed_tree_enter(pb_step *component, pb_runner *runner, pb_strings *env);
