#include "frontend/dockerfile/expand.h"

#include "core/unicode.h"
#include "frontend/dockerfile/expand_pattern.h"

typedef struct {
    char escape;
    const pb_strings *env;
    const char *at;
    bool ignores_quotes, keeps_quotes, keeps_escapes, keeps_variables, saw_quotes;
    int depth;
    size_t work, copied;
} lexer;

typedef struct {
    pb_buffer text;
    pb_strings *words; /* if set, unquoted white space moves the text there */
    size_t moved;
} output;

static void output_release(output *out)
{
    pb_buffer_release(&out->text);
}

static void end_word(output *out)
{
    out->moved += out->text.size;
    if (out->text.size)
        pb_strings_take(out->words, pb_buffer_take(&out->text));
}

static int put(output *out, const char *text, size_t size, bool splits)
{
    if (!splits || !out->words)
        return pb_expand_append(&out->text, text, size);
    for (const char *end = text + size; text < end;) {
        size_t space = pb_unicode_space(text);
        if (space)
            end_word(out);
        else
            PB_TRY(pb_expand_append(&out->text, text, 1));
        text += space ?: 1;
    }
    return 0;
}

static int put_next(lexer *self, output *out, bool splits)
{
    const char *start = self->at;
    pb_unicode_next(&self->at);
    return put(out, start, self->at - start, splits);
}

static int put_or_skip(lexer *self, output *out, bool keeps)
{
    self->at++;
    return put(out, self->at - 1, keeps, false);
}

char *pb_expand_name(const char *text)
{
    const char *end = text + (*text && strchr("@*#?-$!", *text) ? 1 : strspn(text, PB_DIGITS));
    if (end == text)
        for (const char *next = text;
             *next == '_' ? *next++ : pb_unicode_is_alnum(pb_unicode_next(&next));)
            end = next;
    return pb_copy_n(text, end - text);
}

static int read_until(lexer *self, char stop, output *out);

static int read_operand(lexer *self, char stop, bool keeps_escapes, output *out)
{
    if (self->depth == PB_EXPAND_DEPTH_LIMIT)
        return pb_fail("${...} nests more than %d deep; name the inner parts with ARG",
                       PB_EXPAND_DEPTH_LIMIT);
    bool outer = self->keeps_escapes;
    self->keeps_escapes = keeps_escapes;
    self->depth++;
    PB_TRY(read_until(self, stop, out));
    self->depth--;
    self->keeps_escapes = outer;
    return 0;
}

/* Reads from after the name to the closing brace. `value` is NULL if the variable is not set. */
static int modify(lexer *self, const char *name, const char *value, pb_buffer *result)
{
    bool has_colon = *self->at == ':';
    char sign = self->at[has_colon];
    if (!sign)
        return pb_fail("a ${ has no }");
    if (!strchr(has_colon ? "-+?" : "-+?#%/", sign))
        return pb_fail("${%s%.*s is no modifier; there are :- - :+ + :? ? # ## %% %%%% / and //",
                       name, 1 + has_colon, self->at);
    self->at += 1 + has_colon;
    PB_AUTO(output) operand = {0};
    if (sign == '/') {
        bool all = *self->at == '/';
        self->at += all;
        PB_AUTO(output) replacement = {0};
        PB_TRY(read_operand(self, '/', true, &operand));
        PB_TRY(read_operand(self, '}', true, &replacement));
        return self->keeps_variables
                   ? 0
                   : pb_expand_replace(value ?: "", all, pb_buffer_text(&operand.text),
                                       pb_buffer_text(&replacement.text), &self->work, result);
    }
    PB_TRY(read_operand(self, '}', sign == '#' || sign == '%', &operand));
    const char *word = pb_buffer_text(&operand.text);
    if (self->keeps_variables)
        return 0;
    if (sign == '#' || sign == '%')
        return pb_expand_trim(value ?: "", sign, *word == sign, word + (*word == sign), &self->work,
                              result);
    bool is_set = value && (*value || !has_colon);
    if (sign == '?' && !is_set)
        return pb_fail("%s: %s", name,
                       *word   ? word
                       : value ? "is not allowed to be empty"
                               : "is not allowed to be unset");
    const char *chosen = sign == '+' ? (is_set ? word : "") : is_set ? value : word;
    return pb_expand_append(result, chosen, strlen(chosen));
}

static int read_variable(lexer *self, output *out, bool splits)
{
    const char *start = self->at++;
    bool has_brace = *self->at == '{';
    self->at += has_brace;
    if (has_brace && *self->at && strchr("{}:", *self->at))
        return pb_fail("a ${ has no name after it");
    PB_AUTO_FREE char *name = pb_expand_name(self->at);
    self->at += strlen(name);
    const char *value = self->env ? pb_env_get(self->env, name) : NULL;
    /* Discarded values count against the limit too, or expansion could take unbounded time. */
    if (value && (self->copied += strlen(value)) > 4 * (size_t)PB_EXPAND_SIZE_LIMIT)
        return pb_fail("its variables hold more than %d MiB; keep that much text in a file",
                       4 * PB_EXPAND_SIZE_LIMIT >> 20);
    PB_AUTO(pb_buffer) modified = {0};
    if (has_brace && *self->at != '}') {
        PB_TRY(modify(self, name, value, &modified));
        value = modified.data;
    } else {
        self->at += has_brace;
    }
    if (self->keeps_variables || (!has_brace && !*name))
        return put(out, start, self->at - start, splits);
    return value ? put(out, value, strlen(value), splits) : 0;
}

static int read_quoted(lexer *self, output *out)
{
    char quote = *self->at;
    self->saw_quotes = true;
    PB_TRY(put_or_skip(self, out, self->keeps_quotes));
    while (*self->at != quote) {
        if (!*self->at)
            return pb_fail("a %c is never closed", quote);
        if (quote == '"' && *self->at == '$') {
            PB_TRY(read_variable(self, out, false));
            continue;
        }
        if (quote == '"' && *self->at == self->escape) {
            char next = self->at[1];
            if (next == '"' || next == '$' || next == self->escape)
                PB_TRY(put_or_skip(self, out, self->keeps_escapes));
            else /* BuildKit doubles an escape that it keeps and that escapes nothing. */
                PB_TRY(put(out, self->at, self->keeps_escapes, false));
        }
        PB_TRY(put_next(self, out, false));
    }
    return put_or_skip(self, out, self->keeps_quotes);
}

static int read_until(lexer *self, char stop, output *out)
{
    while (*self->at != stop) {
        char c = *self->at;
        if (!c)
            return pb_fail(stop == '/' ? "a replacement is written ${NAME/PATTERN/TEXT}"
                                       : "a ${ has no }");
        if (c == '$') {
            PB_TRY(read_variable(self, out, true));
        } else if ((c == '"' || c == '\'') && !self->ignores_quotes) {
            PB_TRY(read_quoted(self, out));
        } else if (pb_after(self->at, "<<")) {
            /* The name of a here-document may stand apart from its sign. */
            size_t size = 2 + strspn(self->at + 2, " \t\r");
            PB_TRY(put(out, self->at, size, false));
            self->at += size;
        } else {
            if (c == self->escape)
                PB_TRY(put_or_skip(self, out, self->keeps_escapes));
            PB_TRY(put_next(self, out, c != self->escape));
        }
        if (out->moved > PB_EXPAND_SIZE_LIMIT)
            return pb_fail("it expands to more than %d MiB", PB_EXPAND_SIZE_LIMIT >> 20);
    }
    self->at += stop != '\0';
    return 0;
}

static int expand(lexer *self, pb_strings *words, char **result)
{
    const char *text = self->at;
    PB_AUTO(output) out = {.words = words};
    if (read_until(self, '\0', &out) < 0) {
        int shown = (int)PB_MIN(strcspn(text, "\n"), 100);
        return pb_context("cannot expand %.*s%s", shown, text, text[shown] ? "..." : "");
    }
    if (words)
        end_word(&out);
    else
        *result = pb_buffer_take(&out.text);
    return 0;
}

int pb_expand_word(const pb_expansion *rules, const char *word, char **result)
{
    return expand(&(lexer){rules->escape, rules->env, word}, NULL, result);
}

int pb_expand_words(const pb_expansion *rules, const char *word, pb_strings *results)
{
    return expand(&(lexer){rules->escape, rules->env, word}, results, &(char *){NULL});
}

int pb_expand_heredoc(const pb_expansion *rules, const char *body, char **result)
{
    /* The escape directive does not reach into here-documents. */
    return expand(&(lexer){'\\', rules->env, body, .ignores_quotes = true}, NULL, result);
}

int pb_split_unexpanded(const char *text, bool verbatim, pb_strings *results, bool *is_quoted)
{
    lexer self = {'\\',
                  NULL,
                  text,
                  .keeps_quotes = verbatim,
                  .keeps_escapes = verbatim,
                  .keeps_variables = true};
    PB_TRY(expand(&self, results, &(char *){NULL}));
    if (is_quoted)
        *is_quoted = self.saw_quotes;
    return 0;
}
