#include "core/wildcard.h"

static void add(pb_wildcard *pattern, int kind, bool is_negated, uint32_t character)
{
    pb_wildcard_term term = {kind, is_negated};
    PB_PUSH(term.ranges, (pb_character_range){character, character});
    PB_PUSH(*pattern, term);
}

void pb_wildcard_add_literal(pb_wildcard *pattern, uint32_t character)
{
    add(pattern, PB_WILDCARD_ONE, false, character);
}

void pb_wildcard_add_any(pb_wildcard *pattern, int kind, uint32_t except)
{
    add(pattern, kind, true, except);
}

void pb_wildcard_release(pb_wildcard *pattern)
{
    PB_EACH (term, *pattern)
        free(term->ranges.items);
    free(pattern->items);
    *pattern = (pb_wildcard){0};
}

pb_wildcard_run pb_wildcard_run_of(const pb_wildcard *pattern)
{
    size_t size = (pattern->count + 1) * sizeof(size_t);
    return (pb_wildcard_run){pattern, memset(pb_resize(NULL, size), 0xff, size)};
}

static void lower(size_t *label, size_t other)
{
    *label = PB_MIN(*label, other);
}

/* Moves attempts past the terms that need no character. */
static size_t follow_empty_terms(pb_wildcard_run *run)
{
    size_t *labels = run->labels, lowest = labels[run->pattern->count];
    for (size_t i = 0; i < run->pattern->count; i++) {
        lower(&lowest, labels[i]);
        if (run->pattern->items[i].kind != PB_WILDCARD_ONE)
            lower(&labels[i + 1], labels[i]);
        if (run->pattern->items[i].kind == PB_WILDCARD_OPTIONAL)
            lower(&labels[i + 3], labels[i]);
    }
    return lowest;
}

void pb_wildcard_start(pb_wildcard_run *run, size_t label)
{
    lower(run->labels, label);
    follow_empty_terms(run);
}

static bool accepts(const pb_wildcard_term *term, uint32_t character)
{
    PB_EACH (range, term->ranges)
        if (character >= range->first && character <= range->last)
            return !term->is_negated;
    return term->is_negated;
}

size_t pb_wildcard_feed(pb_wildcard_run *run, uint32_t character)
{
    size_t *labels = run->labels;
    labels[run->pattern->count] = PB_WILDCARD_NONE;
    for (size_t i = run->pattern->count; i-- > 0;) {
        const pb_wildcard_term *term = &run->pattern->items[i];
        size_t label = labels[i];
        labels[i] = PB_WILDCARD_NONE;
        if (label != PB_WILDCARD_NONE && accepts(term, character))
            lower(&labels[i + (term->kind == PB_WILDCARD_ONE)], label);
    }
    return follow_empty_terms(run);
}

size_t pb_wildcard_matched(const pb_wildcard_run *run)
{
    return run->labels[run->pattern->count];
}

void pb_wildcard_run_release(pb_wildcard_run *run)
{
    free(PB_STEAL(run->labels));
}
