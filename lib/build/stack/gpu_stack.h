/*
 * Verifies the image's GPU stack against the arch list: PyTorch, the GPU runtime and the collective
 * library, wherever they came from.
 *
 * The findings are cached with a step that sees the whole image, and are printed in each run. A
 * missing arch is only a warning, since the image may be meant for other jobs or nodes.
 */
#pragma once

#include "build/context.h"

/* Makes `step` survey the GPU stack, if the build has an AMD or NVIDIA arch. */
int pb_gpu_stack_attach(pb_step *step);
/* These do nothing for any other step. The first stores the survey in the step's cache entry, and
 * the second prints it. */
int pb_gpu_stack_survey(pb_step *step);
void pb_gpu_stack_print(const pb_step *step);
/* Adds what the install hook needs to the image's build record. */
void pb_gpu_stack_add_to_build_record(const pb_step *step, json_t *record);
/* Adds the member "stack" to `object`, if the survey found anything. Each item has name, vendor,
 * from, path and cure. If its GPUs are known, `missing` lists the build's archs that it lacks, and
 * `only_ptx` those for which it has only PTX. */
void pb_gpu_stack_summarise(const pb_build *build, json_t *object);
