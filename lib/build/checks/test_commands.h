/* Runs a test's commands, gathers their JUnit XML, and tells a failure from a crash. */
#pragma once

#include "build/component/component.h"

/* Puts the results into the step's record. Failed tests are no failure here. */
int pb_test_run_commands(pb_job *job, const pb_component_step *built, const pb_strings *commands);
