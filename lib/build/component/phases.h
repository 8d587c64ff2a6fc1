/*
 * Runs a component's phases in order: pre, configure, compile, install and post.
 *
 * The caller owns the runner and the build tree, and releases both, after a failure too.
 */
#pragma once

#include "build/component/build_tree.h"

/* The runner must be open; `tree` is opened if it is not. Without `install`, a build that has a
 * compile phase stops after it. */
int pb_component_run_phases(const pb_step *component, pb_runner *runner, pb_build_tree *tree,
                            bool install);
/* Prepares the runner for `run --step`: with the failed tree if there is one, else with fresh
 * source. */
int pb_component_enter(pb_step *component, pb_runner *runner);
