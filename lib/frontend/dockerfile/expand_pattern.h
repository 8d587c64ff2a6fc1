/*
 * The variable modifiers that take a pattern of * and ?: ${NAME#...}, ${NAME%...} and ${NAME/...}.
 *
 * Each appends its result to the caller's `out`, and adds its cost to `work`, which has a limit.
 */
#pragma once

#include "core/text.h"

/* `sign` is # or %. */
int pb_expand_trim(const char *value, char sign, bool longest, const char *pattern, size_t *work,
                   pb_buffer *out);
int pb_expand_replace(const char *value, bool all, const char *pattern, const char *replacement,
                      size_t *work, pb_buffer *out);
/* Appends to a result, and fails if that makes it too large. */
int pb_expand_append(pb_buffer *out, const char *text, size_t size);
