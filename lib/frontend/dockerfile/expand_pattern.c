#include "frontend/dockerfile/expand_pattern.h"

#include "core/wildcard.h"
#include "frontend/dockerfile/expand.h"

/* The limit counts characters times pattern terms, and takes about a second to reach. */
enum { WORK_LIMIT = 1 << 27 };

int pb_expand_append(pb_buffer *out, const char *text, size_t size)
{
    if (out->size + size > PB_EXPAND_SIZE_LIMIT)
        return pb_fail("it expands to more than %d MiB; keep that much text in a file",
                       PB_EXPAND_SIZE_LIMIT >> 20);
    pb_buffer_add(out, text, size);
    return 0;
}

/* Brackets are plain text here, and no wildcard matches a line end. */
static int read_pattern(const char *text, pb_wildcard *pattern)
{
    if (strlen(text) > 1 << 16)
        return pb_fail("a pattern has more than 64 KiB; shorten it");
    for (const char *at = text; *at;) {
        uint32_t character = pb_unicode_next(&at);
        if (character == '*' || character == '?')
            pb_wildcard_add_any(pattern, character == '*' ? PB_WILDCARD_MANY : PB_WILDCARD_ONE,
                                '\n');
        else if (character != '\\')
            pb_wildcard_add_literal(pattern, character);
        else if (*at && strchr("*?\\}/", *at))
            pb_wildcard_add_literal(pattern, *at++);
        else
            return pb_fail("in the pattern %s, a backslash may escape only * ? \\ } and /", text);
    }
    return 0;
}

static int charge(const pb_wildcard *pattern, size_t *work)
{
    if ((*work += pattern->count + 1) > WORK_LIMIT)
        return pb_fail("its patterns take too long to match; shorten them or the values");
    return 0;
}

/* Reads the character that ends at `*at`, and moves to its start. */
static uint32_t previous(const char *start, const char **at)
{
    const char *end = *at;
    for (size_t size = PB_MIN(4, end - start); size > 1; size--) {
        const char *probe = end - size;
        uint32_t character = pb_unicode_next(&probe);
        if (probe == end) {
            *at = end - size;
            return character;
        }
    }
    unsigned char byte = *--*at;
    return byte < 0x80 ? byte : PB_UNICODE_LAST + (uint32_t)byte;
}

int pb_expand_trim(const char *value, char sign, bool longest, const char *pattern, size_t *work,
                   pb_buffer *out)
{
    PB_AUTO(pb_wildcard) terms = {0};
    PB_TRY(read_pattern(pattern, &terms));
    bool backwards = sign == '%';
    for (size_t i = 0; backwards && i < terms.count / 2; i++) {
        pb_wildcard_term term = terms.items[i];
        terms.items[i] = terms.items[terms.count - 1 - i];
        terms.items[terms.count - 1 - i] = term;
    }
    PB_AUTO(pb_wildcard_run) run = pb_wildcard_run_of(&terms);
    pb_wildcard_start(&run, 0);
    const char *end = strchr(value, '\0'), *at = backwards ? end : value, *cut = at;
    do {
        PB_TRY(charge(&terms, work));
        if (pb_wildcard_matched(&run) == 0) {
            cut = at;
            if (!longest)
                break;
        }
    } while (at != (backwards ? value : end) &&
             pb_wildcard_feed(&run, backwards ? previous(value, &at) : pb_unicode_next(&at)) == 0);
    return backwards ? pb_expand_append(out, value, cut - value)
                     : pb_expand_append(out, cut, end - cut);
}

/* Finds the leftmost longest match. `start` is NULL if there is none. */
static int find(const pb_wildcard *terms, const char *text, size_t *work, const char **start,
                const char **end)
{
    PB_AUTO(pb_wildcard_run) run = pb_wildcard_run_of(terms);
    size_t best = PB_WILDCARD_NONE;
    for (const char *at = text;;) {
        PB_TRY(charge(terms, work));
        if (best == PB_WILDCARD_NONE)
            pb_wildcard_start(&run, at - text);
        size_t mark = pb_wildcard_matched(&run);
        if (mark != PB_WILDCARD_NONE && mark <= best) {
            best = mark;
            *end = at;
        }
        if (!*at || pb_wildcard_feed(&run, pb_unicode_next(&at)) > best)
            break;
    }
    *start = best == PB_WILDCARD_NONE ? NULL : text + best;
    return 0;
}

/* With //, BuildKit reads a $ that is left in the replacement as Go's regular expressions do:
 * $$ is a dollar sign, $0 is the match, and any other group is empty. */
static int add_replacement(pb_buffer *out, const char *text, const char *match, size_t size)
{
    for (const char *sign; (sign = strchr(text, '$'));) {
        PB_TRY(pb_expand_append(out, text, sign - text));
        bool has_brace = sign[1] == '{';
        const char *name = sign + 1 + has_brace;
        size_t length = strspn(name, PB_ALNUM "_");
        bool is_group = length && (!has_brace || name[length] == '}');
        if (!is_group)
            PB_TRY(pb_expand_append(out, "$", 1));
        else if (length == 1 && *name == '0')
            PB_TRY(pb_expand_append(out, match, size));
        text = is_group ? name + length + has_brace : sign + 1 + (sign[1] == '$');
    }
    return pb_expand_append(out, text, strlen(text));
}

int pb_expand_replace(const char *value, bool all, const char *pattern, const char *replacement,
                      size_t *work, pb_buffer *out)
{
    PB_AUTO(pb_wildcard) terms = {0};
    PB_TRY(read_pattern(pattern, &terms));
    const char *copied = value, *start, *end = NULL;
    size_t size = strlen(replacement);
    for (const char *from = value;;) {
        PB_TRY(find(&terms, from, work, &start, &end));
        if (!start)
            break;
        *work += size;
        PB_TRY(pb_expand_append(out, copied, start - copied));
        /* An empty match right after another match does not count. */
        if (end > copied || start == value)
            PB_TRY(all ? add_replacement(out, replacement, start, end - start)
                       : pb_expand_append(out, replacement, size));
        copied = from = end;
        if (!all || !*end)
            break;
        if (start == end)
            pb_unicode_next(&from);
    }
    return pb_expand_append(out, copied, strlen(copied));
}
