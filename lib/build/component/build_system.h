/* Runs the commands of build_script.h for a component, one stage at a time. */
#pragma once

#include "build/component/build_script.h"
#include "build/component/component.h"

/* Expands the options into `self`, and adds them and the build system's name to the inputs of
 * `step`. */
int pb_build_system_describe(pb_component_step *self, pb_step *step);
int pb_build_system_run(const pb_step *component, pb_runner *runner, pb_build_stage stage);
