/* The commands of python, cmake, make and autotools. They run without a shell. */
#pragma once

#include "build/component/component.h"

/* What comes before NAME=VALUE in an option. */
const char *pb_build_system_setting(pb_build_system system, const char *name);
/* Expands the options, and makes them and the system inputs of `step`. */
int pb_build_system_describe(pb_component_step *self, pb_step *step);

int pb_build_system_configure(const pb_step *component, pb_job *job);
int pb_build_system_compile(const pb_step *component, pb_job *job);
int pb_build_system_install(const pb_step *component, pb_job *job);
