/* --secret: files that a component's commands find in /run/secrets. */
#pragma once

#include "build/job.h"

/* Mounts them, and makes the job's log hide them. */
int pb_secrets_hand_over(pb_job *job, const pb_component *component);
/* Makes the job's log hide this secret, and its layer refuse it. */
void pb_secrets_guard(pb_job *job, const pb_buffer *content);
/* Puts stars in the place of each value of a secret. */
void pb_secrets_mask(const pb_job *job, pb_buffer *text);
/* The last place up to `cut` that splits no value, whatever may follow `text`. */
size_t pb_secrets_safe_cut(const pb_job *job, const pb_buffer *text, size_t cut);
/* These fail if the job has copied one into that folder, or into what would be its layer. */
int pb_secrets_check_folder(pb_job *job, const char *dir);
int pb_secrets_check_layer(pb_job *job);
/* Whether a folder that the job has written holds one, or cannot be searched. */
bool pb_secrets_are_in(pb_job *job, const char *dir);
