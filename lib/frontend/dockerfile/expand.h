/*
 * Expands quotes and variables in a Dockerfile's words, by BuildKit's rules.
 *
 * The caller frees every result. Errors have no position, so the caller adds it.
 */
#pragma once

#include "core/text.h"

typedef struct {
    char escape;
    const pb_strings *env; /* NAME=VALUE */
} pb_expansion;

/* A result may have this many bytes, and ${...} may nest this deep. */
enum { PB_EXPAND_SIZE_LIMIT = 16 << 20, PB_EXPAND_DEPTH_LIMIT = 64 };

/* Expands `word` to one string. */
int pb_expand_word(const pb_expansion *rules, const char *word, char **result);
/* The same, but unquoted white space splits the result, as for EXPOSE. It adds to `results`. */
int pb_expand_words(const pb_expansion *rules, const char *word, pb_strings *results);
/* For the body of a here-document of COPY, in which quotes are plain text. */
int pb_expand_heredoc(const pb_expansion *rules, const char *body, char **result);

/* Returns the variable name at the start of `text`, which follows a $ or ${. */
char *pb_expand_name(const char *text);
/* Splits as pb_expand_words() does with a backslash, but leaves variables as they are written, and
 * with `verbatim` quotes and escapes too. `is_quoted`, if not NULL, tells whether it had quotes. */
int pb_split_unexpanded(const char *text, bool verbatim, pb_strings *results, bool *is_quoted);
