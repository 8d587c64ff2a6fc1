/* Asks a component's GPU compilers about each arch before its long build, and sets what makes
 * them repeat their output. */
#pragma once

#include "build/job.h"

int pb_compiler_probe(const pb_step *component, pb_job *job);
