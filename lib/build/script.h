/* A component's pre, run and post as command lines for its shell. */
#pragma once

#include "build/job.h"

typedef struct {
    pb_strings phases[3]; /* expanded */
    pb_strings shell;     /* empty: chosen by what the root has */
} pb_script;

/* Expands the commands, and makes them inputs of `step`. */
int pb_script_describe(pb_script *script, const pb_component *component, const pb_arch_list *arch,
                       pb_step *step);
/* Each phase starts in the job's folder. */
int pb_script_run(const pb_script *script, pb_job *job);
void pb_script_release(pb_script *script);
