/*
 * --secret: mounts secret files in /run/secrets, and keeps their content out of logs and layers.
 *
 * The runner keeps its own copy of each secret until it is released.
 */
#pragma once

#include "build/runner.h"

/* Mounts the component's secrets, and guards each of them. */
int pb_secrets_mount(pb_runner *runner, const pb_component *component);
/* Makes the runner mask this secret in its log, and refuse a layer that contains it. */
void pb_secrets_guard(pb_runner *runner, const pb_buffer *content);
/* Overwrites each secret value in `text` with asterisks. */
void pb_secrets_mask(const pb_runner *runner, pb_buffer *text);
/* Returns the last offset up to `cut` that does not split a secret, whatever follows `text`. */
size_t pb_secrets_safe_cut(const pb_runner *runner, const pb_buffer *text, size_t cut);
/* These fail if a secret is in that folder, or in the runner's changes. */
int pb_secrets_check_folder(pb_runner *runner, const char *dir);
int pb_secrets_check_layer(pb_runner *runner);
/* Whether `dir` contains a secret, or cannot be searched. */
bool pb_secrets_are_in(pb_runner *runner, const char *dir);
