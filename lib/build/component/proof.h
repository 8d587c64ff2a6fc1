/* Holds a component's device code against its arch list. What was found is cached with the layer,
 * and judged anew in each run, so that a changed rule rebuilds nothing. */
#pragma once

#include "build/step.h"
#include "gpu/arch.h"

/* A new object, as in gpu/verdict.h, on its layer and its artifacts. */
json_t *pb_proof_verdict(const pb_step *component);
int pb_proof_accept(pb_step *component);
/* Whether all its device code runs on that GPU, which need not be among its archs. */
bool pb_proof_serves(const pb_step *component, pb_arch arch, bool allow_ptx);
