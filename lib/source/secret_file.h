/* Finds the values in a secret file: a bare token, or env, ini, YAML, JSON or netrc form. A
 * pb_secret_values owns its lists, and the caller releases it. */
#pragma once

#include "core/text.h"

/* Starts zeroed. Each list has the longest first. */
typedef struct {
    pb_strings values;  /* all, which are hidden in what people read */
    pb_strings guarded; /* those that no layer may hold */
} pb_secret_values;

void pb_secret_values_add(pb_secret_values *self, const char *text);
void pb_secret_values_release(pb_secret_values *self);
/* Reads a file that --secret names, without the white space at its end. */
int pb_secret_file_read(const char *path, pb_buffer *content);
