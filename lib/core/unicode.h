/* Reads UTF-8 text one character at a time. */
#pragma once

#include "core/text.h"

enum { PB_UNICODE_LAST = 0x10ffff };

/* Reads a character and moves past it. Each invalid byte gives its own value above PB_UNICODE_LAST.
 * At the end of the text it returns 0 and does not move. */
uint32_t pb_unicode_next(const char **text);
/* The size in bytes of the white space character that `text` starts with, or 0. */
size_t pb_unicode_space(const char *text);
const char *pb_unicode_skip_space(const char *text);
/* Returns a copy, which the caller frees, without white space at its ends. */
char *pb_unicode_trimmed(const char *text);
bool pb_unicode_is_valid(const char *text);
bool pb_unicode_is_alnum(uint32_t character);
