/*
 * Parses one instruction, whose continuation lines are already joined, into its keyword, flags and
 * words. The pool owns the result.
 */
#pragma once

#include "frontend/dockerfile/parse.h"

/* An error has no position. `takes_heredocs` is set if << opens a here-document in this
 * instruction. */
int pb_dockerfile_parse_line(pb_pool *pool, const char *line, char escape,
                             pb_dockerfile_instruction *instruction, bool *takes_heredocs);
