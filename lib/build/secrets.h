/* --secret: files that a component's commands find in /run/secrets. */
#pragma once

#include "build/job.h"

/* Mounts them, and makes the job's log hide them. */
int pb_secrets_hand_over(pb_job *job, const pb_component *component);
/* Puts stars in the place of each word of a secret. */
void pb_secrets_mask(const pb_job *job, pb_buffer *text);
/* Fails if the job has copied one into what would be its layer. */
int pb_secrets_check_layer(pb_job *job);
