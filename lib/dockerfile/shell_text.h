/* Inspects shell scripts without running them. The caller releases the lists that are returned. */
#pragma once

#include "core/text.h"

/* Splits a command list into commands, each with the && or ; that follows it. */
pb_strings pb_commands_split(const char *text);
/* Splits one of those commands into words, which keep their quotes. */
pb_strings pb_command_words(const char *command);
/* Whether a word has no shell syntax other than quotes, escapes, $NAME and ${NAME}. Adds those
 * names to `variables`, and sets `is_split` if one of them is unquoted. */
bool pb_word_is_plain(const char *word, pb_strings *variables, bool *is_split);

/* Whether the base name of any word is in `names`, a list separated by spaces. */
bool pb_script_mentions(const char *script, const char *names);
/* Whether the script has `name` with no letter, digit or _ on either side. */
bool pb_script_has_name(const char *script, const char *name);
/* Whether the script runs only programs that neither use the network nor start other programs. */
bool pb_script_is_offline(const char *script);
bool pb_is_among(const char *word, const char *names);
