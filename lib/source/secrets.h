/* Hides secrets in text that people will read. A masker owns copies of the values, and only one
 * thread may use it at a time. */
#pragma once

#include "core/text.h"

#include <regex.h>

/* Starts zeroed. */
typedef struct {
    bool ready;
    regex_t assignment, token;
    pb_strings values;
} pb_masker;

bool pb_is_secret_name(const char *name);
/* Remembers the value, if the name is a secret's. */
void pb_masker_learn(pb_masker *masker, const char *name, const char *value);
void pb_masker_learn_env(pb_masker *masker, char *const *entries);
/* Hides those values, logins in URLs, well-known tokens and SECRET=VALUE. The caller frees it. */
char *pb_mask(pb_masker *masker, const char *text);
void pb_masker_release(pb_masker *masker);
