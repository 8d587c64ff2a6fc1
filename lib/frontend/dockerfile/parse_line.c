#include "frontend/dockerfile/parse_line.h"

#include "core/json.h"
#include "core/unicode.h"

#define BLANKS " \t\v\f\r"

typedef enum { WHOLE, FIELDS, QUOTED_WORDS, PAIRS, COMMAND, PATHS, HEALTH_CHECK, TRIGGER } form;

static const struct keyword {
    const char *name;
    form form;
    bool takes_heredocs;
} keywords[] = {
    {"ADD", PATHS, true},   {"ARG", QUOTED_WORDS},   {"CMD", COMMAND},
    {"COPY", PATHS, true},  {"ENTRYPOINT", COMMAND}, {"ENV", PAIRS},
    {"EXPOSE", FIELDS},     {"FROM", FIELDS},        {"HEALTHCHECK", HEALTH_CHECK},
    {"LABEL", PAIRS},       {"MAINTAINER", WHOLE},   {"ONBUILD", TRIGGER},
    {"RUN", COMMAND, true}, {"SHELL", COMMAND},      {"STOPSIGNAL", WHOLE},
    {"USER", WHOLE},        {"VOLUME", PATHS},       {"WORKDIR", WHOLE},
};

static const struct keyword *read_keyword(const char **at)
{
    PB_AUTO_FREE char *word = pb_copy_n(*at, strcspn(*at, BLANKS));
    *at += strlen(word);
    pb_suggestion nearest = {word};
    for (size_t i = 0; i < PB_COUNT(keywords); i++)
        if (strcasecmp(word, keywords[i].name) == 0)
            return &keywords[i];
    for (size_t i = 0; i < PB_COUNT(keywords); i++)
        pb_suggestion_offer(&nearest, keywords[i].name);
    if (nearest.best)
        (void)pb_fail("unknown instruction %s; did you mean %s?", word, nearest.best);
    else
        (void)pb_fail("unknown instruction %.60s; if it belongs to the line above, end that with "
                      "the escape character",
                      word);
    return NULL;
}

/* Reads to the next unquoted white space. A flag loses its quotes and escapes; other words keep
 * them for the expansion. */
static char *read_word(const char **text, char escape, bool is_flag)
{
    pb_buffer word = {0};
    const char *at = *text;
    for (char quote = 0; *at && (quote || !pb_unicode_space(at));) {
        bool is_escape = *at == escape && (is_flag || quote != '\'');
        bool is_quote = quote ? *at == quote : *at == '"' || *at == '\'';
        if (is_quote)
            quote = (char)(quote ? 0 : *at);
        if (is_escape || is_quote ? !is_flag && (is_quote || at[1]) : true)
            pb_buffer_add(&word, at, 1);
        at++;
        if (is_escape && *at)
            pb_buffer_add(&word, at++, 1);
    }
    *text = at;
    return pb_buffer_take(&word);
}

static const char *read_flags(const char *at, char escape, pb_strings *flags)
{
    while (pb_after(at = pb_unicode_skip_space(at), "--")) {
        PB_AUTO_FREE char *flag = read_word(&at, escape, true);
        if (pb_equal(flag, "--"))
            break;
        pb_strings_add(flags, flag + 2);
    }
    return at;
}

static void read_words(const char *at, char escape, pb_strings *words)
{
    while (*(at = pb_unicode_skip_space(at))) {
        PB_AUTO_FREE char *word = read_word(&at, escape, false);
        if (*word)
            pb_strings_take(words, PB_STEAL(word));
    }
}

static int read_pairs(const char *keyword, const char *rest, char escape, pb_strings *pairs)
{
    PB_AUTO(pb_strings) words = {0};
    read_words(rest, escape, &words);
    if (words.count && !strchr(*words.items, '=')) {
        const char *gap = rest + strcspn(rest, BLANKS);
        if (!*gap)
            return pb_fail("%s %s has no value; write NAME=VALUE", keyword, rest);
        pb_strings_take(pairs, pb_copy_n(rest, gap - rest));
        pb_strings_add(pairs, gap + strspn(gap, BLANKS));
        return 0;
    }
    PB_EACH (word, words) {
        const char *sign = strchr(*word, '=');
        if (!sign)
            return pb_fail("%s has no = in %s; write NAME=VALUE, and quote a value with spaces",
                           keyword, *word);
        pb_strings_take(pairs, pb_copy_n(*word, sign - *word));
        pb_strings_add(pairs, sign + 1);
    }
    return 0;
}

/* Text that is not JSON is no error: it is a command for the shell, or plain words. */
static int read_list(const char *text, bool is_command, bool *is_json, pb_strings *words)
{
    PB_AUTO_JSON json_t *list = *text == '[' ? json_loads(text, JSON_ALLOW_NUL, NULL) : NULL;
    *is_json = list;
    PB_JSON_EACH (item, list) {
        if (!json_is_string(item))
            return pb_fail("a JSON list may hold only strings; put each element in double quotes");
        if (strlen(json_string_value(item)) != json_string_length(item))
            return pb_fail("a JSON list has \\u0000, which no argument can hold; remove it");
        pb_strings_add(words, json_string_value(item));
    }
    if (!list && !is_command)
        *words = pb_split(text, BLANKS);
    else if (!list && *text)
        pb_strings_add(words, text);
    return 0;
}

static int read_trigger(pb_pool *pool, const char *rest, char escape, bool *takes_heredocs)
{
    if (!*rest)
        return pb_fail("ONBUILD needs an instruction after it");
    const char *at = rest;
    const struct keyword *keyword = read_keyword(&at);
    if (!keyword)
        return -1;
    if (keyword->form == TRIGGER || pb_equal(keyword->name, "FROM") ||
        pb_equal(keyword->name, "MAINTAINER"))
        return pb_fail("ONBUILD cannot take %s; remove the line", keyword->name);
    return pb_dockerfile_parse_line(pool, rest, escape, &(pb_dockerfile_instruction){0},
                                    takes_heredocs);
}

static int read_arguments(form kind, char escape, pb_dockerfile_instruction *instruction,
                          pb_strings *words)
{
    const char *rest = instruction->rest;
    if (kind == PAIRS)
        return read_pairs(instruction->keyword, rest, escape, words);
    if (kind == HEALTH_CHECK && *rest) {
        size_t length = strcspn(rest, BLANKS);
        pb_strings_take(words, pb_copy_n(rest, length));
        rest = pb_unicode_skip_space(rest + length);
    }
    if (kind == COMMAND || kind == PATHS || kind == HEALTH_CHECK)
        return read_list(rest, kind != PATHS, &instruction->is_json, words);
    if (kind == QUOTED_WORDS)
        read_words(rest, escape, words);
    else if (kind != WHOLE)
        *words = pb_split(rest, BLANKS);
    else if (*rest)
        pb_strings_add(words, rest);
    return 0;
}

int pb_dockerfile_parse_line(pb_pool *pool, const char *line, char escape,
                             pb_dockerfile_instruction *instruction, bool *takes_heredocs)
{
    const char *at = instruction->original = pb_pool_own(pool, pb_unicode_trimmed(line));
    const struct keyword *keyword = read_keyword(&at);
    if (!keyword)
        return -1;
    PB_AUTO(pb_strings) flags = {0};
    PB_AUTO(pb_strings) words = {0};
    instruction->keyword = keyword->name;
    instruction->rest = pb_unicode_skip_space(read_flags(at, escape, &flags));
    PB_TRY(read_arguments(keyword->form, escape, instruction, &words));
    instruction->flags = pb_strings_pooled(pool, flags);
    instruction->words = pb_strings_pooled(pool, words);
    flags = words = (pb_strings){0};
    *takes_heredocs = keyword->takes_heredocs && !instruction->is_json;
    return keyword->form == TRIGGER ? read_trigger(pool, instruction->rest, escape, takes_heredocs)
                                    : 0;
}
