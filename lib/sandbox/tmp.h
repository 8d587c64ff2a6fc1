/* A sandbox's /tmp. Commands see what the image has there, and write to temporary layers above
 * that, which never reach the image. The sandbox owns the list of those layers. */
#pragma once

#include "sandbox/sandbox.h"

/* Finds what the stack has in /tmp, and puts a temporary layer on it. */
int pb_tmp_open(pb_sandbox *sandbox);
/* From now on commands write to the host's folder `dir`, or to a new one if that is NULL. What they
 * wrote before stays visible and unchanged. */
int pb_tmp_push_layer(pb_sandbox *sandbox, const char *dir);
/* The folder that commands write to. */
const char *pb_tmp_top(const pb_sandbox *sandbox);

/* These move the temporary layers into `dir`, and make another sandbox see them. */
int pb_tmp_move(pb_sandbox *sandbox, const char *dir);
int pb_tmp_start_from(pb_sandbox *sandbox, const char *dir);

/* Repeats in the upper folder what commands deleted or emptied of the image's /tmp. A file that
 * they overwrote counts as deleted. */
int pb_tmp_apply_deletions(const pb_sandbox *sandbox);
