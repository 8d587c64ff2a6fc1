/*
 * Parses what a script hook prints: env.NAME=VALUE, extra.NAME=VALUE, and lines for the log.
 *
 * The caller owns a transcript and releases it. The transcript borrows its node.
 */
#pragma once

#include "hook/node.h"

/* Starts zeroed but for `node`. */
typedef struct {
    pb_node *node;
    size_t lines, settings, bytes_shown;
    pb_strings tail;
} pb_transcript;

/* Serves as the `read_line` of a pb_child. */
int pb_transcript_read(char *line, size_t size, void *transcript);
/* Adds the last lines to the pending error. */
int pb_transcript_hint(pb_transcript *transcript);
void pb_transcript_release(pb_transcript *transcript);
