/* A Dockerfile's instructions, words and variables. */
#pragma once

#include "core/memory.h"
#include "core/text.h"

typedef struct {
    int line;
    const char *verb; /* in capitals */
    const char *rest; /* with its continuations joined, and any here-documents after a line end */
} pb_instruction;

typedef PB_LIST(pb_instruction) pb_instructions;

int pb_instructions_read(pb_pool *pool, const char *path, pb_instructions *instructions);

/* Text as it is now, and as a recipe's template that follows its vars, base and archs. */
typedef struct {
    const char *text, *template;
    bool is_guess; /* it has an expansion that we do not know */
} pb_value;

typedef struct {
    const char *name;
    pb_value value;
    enum { PB_FROM_BASE, PB_FROM_ARG, PB_FROM_ENV } origin;
} pb_variable;

typedef PB_LIST(pb_variable) pb_variables;

pb_variable *pb_variable_find(const pb_variables *variables, const char *name);
pb_value pb_value_of(pb_pool *pool, const char *literal);
enum { PB_EXPANSION_LIMIT = 16 << 20 };
/* Takes quotes off and expands variables. Returns false, and does its best, if only a shell could.
 * It adds to `expanded`, and gives a useless value once that is past the limit. */
bool pb_word_expand(pb_pool *pool, const pb_variables *variables, const char *word,
                    size_t *expanded, pb_value *value);

/* They keep their quotes. */
pb_strings pb_words_split(const char *text);
/* The commands of a list, each with the && or ; that follows it. */
pb_strings pb_commands_split(const char *text);
