/* Holds the image's GPU stack against the arch list: PyTorch, the GPU runtime and the collective
 * library, wherever they came from. What was found is cached with a step that sees the whole image,
 * and is said in each run. A gap is a warning, since the image may serve other jobs or nodes. */
#pragma once

#include "build/context.h"

/* Makes `step` the one that surveys, if the build has an AMD or NVIDIA arch. */
int pb_stack_proof_attach(pb_step *step);
/* These do nothing for any other step. The first puts a survey into the step's record. */
int pb_stack_proof_gather(pb_step *step);
void pb_stack_proof_say(const pb_step *step);
/* Adds what the install hook needs to the image's build record. */
void pb_stack_proof_record(const pb_step *step, json_t *record);
/* Gives `object` the member "stack", if the build has found any part. Each has name, vendor, from,
 * path and cure. Where its GPUs are known, the build's archs that it lacks are in `missing`, and
 * those with only PTX in `only_ptx`. */
void pb_stack_proof_summarise(const pb_build *build, json_t *object);
