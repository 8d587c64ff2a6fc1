/* UTF-8 text, a character at a time. */
#pragma once

#include "core/text.h"

enum { PB_UNICODE_LAST = 0x10ffff };

/* Reads a character and moves past it. A stray byte gives a value above PB_UNICODE_LAST that no
 * other byte gives. At the end it returns 0 and stays. */
uint32_t pb_unicode_next(const char **text);
/* The size in bytes of the white space character that `text` starts with, or 0. */
size_t pb_unicode_space(const char *text);
const char *pb_unicode_skip_space(const char *text);
/* A copy without white space at its ends. */
char *pb_unicode_trimmed(const char *text);
bool pb_unicode_is_valid(const char *text);
bool pb_unicode_is_alnum(uint32_t character);
