#include "source/docker_pattern_syntax.h"

#include <ctype.h>
#include <wctype.h>

enum { LENGTH_LIMIT = 4096 };

static void add_range(pb_wildcard_term *term, uint32_t first, uint32_t last)
{
    PB_PUSH(term->ranges, (pb_character_range){first, last});
}

/* Adds the ASCII characters of a POSIX class, or all characters but those. */
static bool add_named_class(pb_wildcard_term *term, const char *name, bool is_negated)
{
    bool is_word = pb_equal(name, "word");
    wctype_t type = wctype(is_word ? "alnum" : name);
    for (uint32_t c = 1; type && c < 0x80; c++)
        if ((iswctype(c, type) || (is_word && c == '_')) != is_negated)
            add_range(term, c, c);
    if (is_negated)
        add_range(term, 0x80, UINT32_MAX);
    return type;
}

/* Reads \d, \s, \w, their opposites, or [:NAME:], if one of them is next. */
static bool read_named_class(const char **at, pb_wildcard_term *term)
{
    const char *text = *at;
    if (*text == '\\' && text[1] && strchr("dswDSW", text[1])) {
        int letter = tolower((unsigned char)text[1]);
        const char *name = letter == 'd' ? "digit" : letter == 's' ? "space" : "word";
        *at += 2;
        return add_named_class(term, name, letter != text[1]);
    }
    if (!(text = pb_after(text, "[:")))
        return false;
    PB_AUTO_FREE char *name = pb_copy_n(text, strspn(text, PB_LOWER));
    const char *end = pb_after(text + strlen(name), ":]");
    if (!end || !add_named_class(term, name, false))
        return false;
    *at = end;
    return true;
}

static int read_character(const char **at, bool is_path, uint32_t *character)
{
    if ((*character = pb_unicode_next(at)) != '\\')
        return 0;
    if (!(*character = pb_unicode_next(at)))
        return pb_fail("it ends in a backslash; write \\\\ to match one");
    if (!is_path || (*character < 0x80 && !isalnum((int)*character)))
        return 0;
    const char *letters = "afnrtv",
               *letter = *character < 0x80 ? strchr(letters, (int)*character) : NULL;
    if (!letter)
        return pb_fail("a backslash stands before a letter or digit; write / between folders");
    *character = (unsigned char)"\a\f\n\r\t\v"[letter - letters];
    return 0;
}

static int read_member(const char **at, bool is_path, uint32_t *character)
{
    if (!**at)
        return pb_fail("a [ has no ]; write \\[ to match one");
    if (strchr(is_path ? "-]*?" : "-]", **at))
        return pb_fail("write \\%c to match a %c between brackets", **at, **at);
    return read_character(at, is_path, character);
}

/* `at` is past the opening bracket. */
static int read_class(const char **at, bool is_path, pb_wildcard_term *term)
{
    term->is_negated = **at == '^';
    *at += term->is_negated;
    do {
        if (is_path && read_named_class(at, term))
            continue;
        uint32_t first, last;
        PB_TRY(read_member(at, is_path, &first));
        last = first;
        if (**at == '-') {
            ++*at;
            PB_TRY(read_member(at, is_path, &last));
        }
        if (is_path && last < first)
            return pb_fail("a range runs backwards; swap its ends");
        add_range(term, first, last);
    } while (**at != ']');
    ++*at;
    return 0;
}

static int read_term(const char **at, bool is_path, pb_wildcard *pattern)
{
    if (**at == '*' || **at == '?') {
        pb_wildcard_add_any(pattern, *(*at)++ == '*' ? PB_WILDCARD_MANY : PB_WILDCARD_ONE, '/');
        return 0;
    }
    PB_PUSH(*pattern, (pb_wildcard_term){PB_WILDCARD_ONE});
    pb_wildcard_term *term = &pattern->items[pattern->count - 1];
    if (**at == '[') {
        ++*at;
        return read_class(at, is_path, term);
    }
    if (is_path && read_named_class(at, term))
        return 0;
    uint32_t character;
    PB_TRY(read_character(at, is_path, &character));
    add_range(term, character, character);
    return 0;
}

static int check_length(const char *text)
{
    if (strlen(text) > LENGTH_LIMIT)
        return pb_fail("the pattern %.40s... has more than %d bytes", text, LENGTH_LIMIT);
    return 0;
}

int pb_docker_name_pattern_read(const char *text, pb_wildcard *pattern)
{
    PB_TRY(check_length(text));
    for (const char *at = text; *at;)
        if (read_term(&at, false, pattern) < 0)
            return pb_context("the pattern %s is malformed", text);
    return 0;
}

int pb_docker_path_pattern_read(const char *text, pb_wildcard *pattern)
{
    PB_TRY(check_length(text));
    /* Docker compares plain text, with ** at one end or none, without a regular expression. */
    const char *special = strpbrk(pb_after(text, "**") ?: text, "*?[]\\");
    bool is_suffix = pb_after(text, "**") && !special;
    bool is_plain = !special || (*text != '*' && pb_equal(special, "**"));
    for (const char *at = text; *at;) {
        if (pb_after(at, "**")) {
            bool has_slash = at[2] == '/';
            at += 2 + has_slash;
            bool is_folders = *at && (has_slash || !is_suffix);
            if (is_folders)
                PB_PUSH(*pattern, (pb_wildcard_term){PB_WILDCARD_OPTIONAL});
            pb_wildcard_add_any(pattern, PB_WILDCARD_MANY, 0);
            if (is_folders)
                pb_wildcard_add_literal(pattern, '/');
        } else if (*at == '^' && !is_plain) {
            /* It is an anchor, which nothing matches but the start. */
            if (at++ != text)
                PB_PUSH(*pattern, (pb_wildcard_term){PB_WILDCARD_ONE});
        } else if (read_term(&at, true, pattern) < 0) {
            return pb_context("the pattern %s is malformed", text);
        }
    }
    return 0;
}
