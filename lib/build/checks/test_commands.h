/* Runs a test's commands, collects their JUnit XML, and tells failed tests from a crash. */
#pragma once

#include "build/component/component.h"

/* Stores the results in the step's cache entry. With `junit`, failed tests are not an error here,
 * because the budget is applied later. */
int pb_test_run_commands(pb_runner *runner, const pb_component_step *built,
                         const pb_strings *commands);
