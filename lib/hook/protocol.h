/* What a hook prints: env.NAME=VALUE, extra.NAME=VALUE, and lines for the log. */
#pragma once

#include "hook/node.h"

/* Starts zeroed but for `node`. */
typedef struct {
    pb_node *node;
    size_t lines, settings, bytes_shown;
    pb_strings tail;
} pb_transcript;

/* A pb_child's read_line. */
int pb_transcript_read(char *line, size_t size, void *transcript);
/* Adds the last lines to the pending error. */
int pb_transcript_hint(pb_transcript *transcript);
void pb_transcript_release(pb_transcript *transcript);
