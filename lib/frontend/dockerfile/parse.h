/*
 * Parses a Dockerfile into instructions, by BuildKit's rules. It expands nothing, and does not
 * interpret keywords or flags.
 *
 * The pool owns every result.
 */
#pragma once

#include "core/text.h"

typedef struct {
    const char *name;
    const char *body; /* with the leading tabs gone after <<- */
    bool expands;     /* its name was not quoted */
    bool strips_tabs;
} pb_heredoc;

typedef struct {
    pb_position at;
    const char *keyword;  /* in capitals */
    const char *original; /* the whole instruction on one line, without its here-documents */
    pb_strings flags;     /* NAME=VALUE or NAME, without the dashes and with the quotes off */
    const char *rest;     /* what follows the flags, with its continuations joined */
    bool is_json;         /* `rest` is a JSON list, where the keyword allows one */
    /* The elements of that list. Otherwise `rest` in parts that keep their quotes: names and values
     * in turn for ENV and LABEL, one part for WORKDIR, USER, STOPSIGNAL, MAINTAINER and a command,
     * and words for the others. HEALTHCHECK has its NONE or CMD first, and then its command. */
    pb_strings words;
    PB_LIST(pb_heredoc) heredocs;
} pb_dockerfile_instruction;

typedef struct {
    char escape;
    const char *syntax; /* the directive's value, or NULL */
    PB_LIST(pb_dockerfile_instruction) instructions;
} pb_dockerfile;

enum { PB_DOCKERFILE_SIZE_LIMIT = 16 << 20 };

/* `name` is for messages. An unknown keyword is an error. ONBUILD has its trigger, with the text of
 * any here-documents, in `rest`, ready to be parsed in its turn. */
int pb_dockerfile_parse(pb_pool *pool, const char *name, const pb_buffer *text,
                        pb_dockerfile *file);

/* The here-document that a word such as <<EOF or <<-"EOF" names, or NULL for another word. */
const pb_heredoc *pb_dockerfile_heredoc(const pb_dockerfile_instruction *instruction,
                                        const char *word);
