/*
 * Before a component's long build, checks that its GPU compilers accept each arch, and adds the
 * flags that make nvcc's output reproducible.
 */
#pragma once

#include "build/runner.h"

int pb_compiler_probe(const pb_step *component, pb_runner *runner);
