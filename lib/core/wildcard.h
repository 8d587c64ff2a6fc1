/* The matcher behind every syntax of wildcard pattern. It simulates an NFA, so each character costs
 * one pass over the pattern, with no backtracking. A run borrows its pattern; threads may share a
 * pattern, but not a run. */
#pragma once

#include "core/unicode.h"

typedef struct {
    uint32_t first, last;
} pb_character_range;

typedef struct {
    enum {
        PB_WILDCARD_ONE,     /* a character of the set */
        PB_WILDCARD_MANY,    /* any number of them */
        PB_WILDCARD_OPTIONAL /* the next two terms may be left out together */
    } kind;
    bool is_negated;
    PB_LIST(pb_character_range) ranges;
} pb_wildcard_term;

typedef PB_LIST(pb_wildcard_term) pb_wildcard;

void pb_wildcard_add_literal(pb_wildcard *pattern, uint32_t character);
/* Adds a term that matches one or many characters other than `except`, which may be 0. */
void pb_wildcard_add_any(pb_wildcard *pattern, int kind, uint32_t except);
void pb_wildcard_release(pb_wildcard *pattern);

/* A match in progress. The caller labels each attempt with a number, such as its start offset. For
 * each term, and for the end, `labels` has the lowest label of the attempts that are there. */
typedef struct {
    const pb_wildcard *pattern;
    size_t *labels;
} pb_wildcard_run;

#define PB_WILDCARD_NONE SIZE_MAX

pb_wildcard_run pb_wildcard_run_of(const pb_wildcard *pattern);
/* Starts an attempt at the next character. */
void pb_wildcard_start(pb_wildcard_run *run, size_t label);
/* Returns the lowest label of the attempts that can still match, or PB_WILDCARD_NONE. */
size_t pb_wildcard_feed(pb_wildcard_run *run, uint32_t character);
/* Returns the lowest label of the attempts that match up to here, or PB_WILDCARD_NONE. */
size_t pb_wildcard_matched(const pb_wildcard_run *run);
void pb_wildcard_run_release(pb_wildcard_run *run);
