/* Where a ${{ }} starts and ends. Recipes and hooks each give its content a meaning of their own.
 */
#pragma once

#include "core/text.h"

/* Adds the text up to the next ${{ to `before`, and moves `rest` past its }}. Returns 1 with the
 * text between them in `expression`, which the caller frees; 0 at the end; -1 if there is no }}. */
int pb_template_next(const char **rest, pb_buffer *before, char **expression);
/* Adds `text`, escaped so that it expands to itself. */
void pb_template_add_literal(pb_buffer *template, const char *text);
