/* Looks for patterns in a project's text. Regular expressions are extended ones, ignore case, and
 * see one line at a time. */
#pragma once

#include "core/text.h"

/* As in a shell that has extglob. */
bool pb_is_like(const char *name, const char *pattern);
bool pb_mentions(const char *text, const char *expression);
/* That group of each match. */
pb_strings pb_find_all(const char *text, const char *expression, size_t group);
/* Adds those of the words, which spaces separate, that the list lacks. */
void pb_add_words(pb_strings *list, const char *words);
