/*
 * Searches a project's text. Regular expressions are POSIX extended, ignore case, and match within
 * one line.
 */
#pragma once

#include "core/text.h"

/* Matches a name against a shell pattern, with extglob. */
bool pb_is_like(const char *name, const char *pattern);
bool pb_mentions(const char *text, const char *expression);
/* Returns a new list with the given capture group of each match. */
pb_strings pb_find_all(const char *text, const char *expression, size_t group);
/* Splits `words` at spaces, and adds each one that the list lacks. */
void pb_add_words(pb_strings *list, const char *words);
