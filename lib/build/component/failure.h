/* Adds hints to the error of a component whose commands have failed. */
#pragma once

#include "build/runner.h"

/* Adds likely fixes, and the `run --step` command that opens the component. `resumes` says that the
 * next attempt resumes, and `is_kept` that the failed tree can be opened. Returns -1. */
int pb_explain_failure(const pb_step *component, const pb_runner *runner, bool resumes,
                       bool is_kept);
