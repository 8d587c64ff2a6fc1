/* What can be told about a shell script without running it. */
#pragma once

#include "core/text.h"

/* They keep their quotes. */
pb_strings pb_words_split(const char *text);
/* The commands of a list, each with the && or ; that follows it. */
pb_strings pb_commands_split(const char *text);
/* The words of one of those commands. */
pb_strings pb_command_words(const char *command);
/* Whether a word has nothing for the shell but quotes, escapes, $NAME and ${NAME}. It adds those
 * names to `variables`, and tells whether one stands outside quotes. */
bool pb_word_is_plain(const char *word, pb_strings *variables, bool *is_split);

/* Whether one of its words, without its folder, is among `names`, which spaces separate. */
bool pb_script_mentions(const char *script, const char *names);
/* Whether it has `name` with no letter, digit or _ on either side. */
bool pb_script_has_name(const char *script, const char *name);
/* Whether it runs only programs that neither use the network nor start others. */
bool pb_script_is_offline(const char *script);
bool pb_is_among(const char *word, const char *names);
