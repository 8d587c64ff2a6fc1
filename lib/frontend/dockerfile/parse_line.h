/* One instruction, with its continuations joined, into its keyword, flags and words. */
#pragma once

#include "frontend/dockerfile/parse.h"

/* It leaves an error without a place. `takes_heredocs` tells whether << opens one in this line. */
int pb_dockerfile_parse_line(pb_pool *pool, const char *line, char escape,
                             pb_dockerfile_instruction *instruction, bool *takes_heredocs);
