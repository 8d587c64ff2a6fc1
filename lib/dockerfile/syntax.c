#include "dockerfile/syntax.h"

#include "core/file.h"
#include "recipe/template.h"

#include <ctype.h>
#include <fnmatch.h>

enum { SIZE_LIMIT = 1 << 20, DEPTH_LIMIT = 32 };

/* Past the next character, escape, or quoted or bracketed text. */
static const char *skip_unit(const char *at, int depth)
{
    if (*at == '\\')
        return at + 1 + (at[1] != '\0');
    const char *opening = "'\"`({", *kind = strchr(opening, *at);
    if (!kind || depth > DEPTH_LIMIT)
        return at + 1;
    char closing = "'\"`)}"[kind - opening];
    for (at++; *at && *at != closing;)
        at = closing == '\'' || (closing == '"' && !strchr("\\`", *at) && at[-1] != '$')
                 ? at + 1
                 : skip_unit(at, depth + 1);
    return at + (*at != '\0');
}

pb_strings pb_words_split(const char *text)
{
    pb_strings words = {0};
    while (*(text += strspn(text, " \t\n"))) {
        const char *start = text;
        while (*text && !isspace((unsigned char)*text))
            text = strchr("({", *text) && (text == start || text[-1] != '$') ? text + 1
                                                                             : skip_unit(text, 0);
        pb_strings_take(&words, pb_copy_n(start, text - start));
        text += *text != '\0';
    }
    return words;
}

pb_strings pb_commands_split(const char *text)
{
    pb_strings commands = {0};
    while (*(text += strspn(text, " \t"))) {
        const char *start = text;
        while (*text && *text != ';' && !pb_after(text, "&&"))
            text = *text == '#' && (text == start || text[-1] == ' ') ? strchr(text, '\0')
                                                                      : skip_unit(text, 0);
        text += strspn(text, ";&");
        pb_strings_take(&commands, pb_copy_n(start, text - start));
    }
    return commands;
}

static char *next_line(char **rest, int *number)
{
    char *line = strsep(rest, "\n");
    ++*number;
    if (line && pb_ends_with(line, "\r"))
        line[strlen(line) - 1] = '\0';
    return line;
}

static int read_documents(pb_buffer *text, char **rest, pb_position *at)
{
    PB_AUTO(pb_strings) words = pb_words_split(text->data);
    pb_position start = *at;
    PB_EACH (word, words) {
        const char *mark = pb_after(*word, "<<");
        PB_AUTO(pb_strings) name = pb_split(mark ? mark + (*mark == '-') : "", "'\"");
        if (name.count != 1 || !pb_only(*name.items, PB_ALNUM "_") ||
            isdigit((unsigned char)**name.items))
            continue;
        for (const char *line = ""; !pb_equal(line + strspn(line, "\t"), *name.items);
             pb_buffer_printf(text, "\n%s", line))
            if (!(line = next_line(rest, &at->line)))
                return pb_fail_at(start, "the here-document %s never ends", *name.items);
    }
    return 0;
}

int pb_instructions_read(pb_pool *pool, const char *path, pb_instructions *instructions)
{
    PB_AUTO(pb_buffer) file = {0};
    if (pb_file_read(path, SIZE_LIMIT, &file) < 0)
        return pb_fail_usage("%s", pb_error_message());
    if (strlen(pb_buffer_text(&file)) != file.size)
        return pb_fail_usage("%s is not UTF-8; save it so", path);
    if (strchr(pb_buffer_text(&file), '\r') && !strchr(pb_buffer_text(&file), '\n'))
        return pb_fail_usage("%s ends its lines with CR alone; save it with LF or CRLF", path);
    char *rest = file.size ? (char *)pb_skip_bom(file.data) : NULL;
    pb_position at = {path, 0, 1};
    while (rest) {
        PB_AUTO(pb_buffer) text = {0};
        int first = 0;
        for (bool goes_on = true; goes_on && rest;) {
            const char *line = next_line(&rest, &at.line), *start = line + strspn(line, " \t");
            if (!instructions->count && *start == '#' && strcasestr(start, "escape") &&
                pb_ends_with(start, "`"))
                return pb_fail_at(at, "only \\ is read as the escape character");
            if (!*start || *start == '#')
                continue;
            size_t length = strlen(line);
            while (isblank((unsigned char)line[length - 1]))
                length--;
            goes_on = line[length - 1] == '\\';
            pb_buffer_add(&text, line, length - goes_on);
            first = first ?: at.line;
        }
        if (!text.size)
            continue;
        PB_TRY(read_documents(&text, &rest, &at));
        char *verb = pb_pool_own(pool, pb_copy(pb_trim(text.data))), *end = verb;
        for (; *end && !isspace((unsigned char)*end); end++)
            *end = (char)toupper((unsigned char)*end);
        PB_PUSH(*instructions, (pb_instruction){first, verb, end + strspn(end, " \t")});
        *end = '\0';
    }
    return 0;
}

pb_variable *pb_variable_find(const pb_variables *variables, const char *name)
{
    PB_EACH (variable, *variables)
        if (pb_equal(variable->name, name))
            return variable;
    return NULL;
}

pb_value pb_value_of(pb_pool *pool, const char *literal)
{
    PB_AUTO(pb_buffer) template = {0};
    pb_template_add_literal(&template, literal);
    return (pb_value){pb_pool_own(pool, pb_copy(literal)),
                      pb_pool_own(pool, pb_buffer_take(&template))};
}

typedef struct {
    pb_pool *pool;
    const pb_variables *variables;
    size_t *expanded;
    pb_buffer text, template;
    size_t plain_from; /* in the text: what follows is not in the template yet */
    bool needs_shell, is_guess;
} expansion;

static void add_value(expansion *self, pb_value value)
{
    const char *plain = pb_buffer_text(&self->text) + self->plain_from;
    pb_buffer_printf(&self->template, "%s%s", pb_value_of(self->pool, plain).template,
                     value.template);
    pb_buffer_printf(&self->text, "%s", value.text);
    self->plain_from = self->text.size;
}

static void expand(expansion *self, const char *at, const char *end, int depth);

/* ${NAME#PATTERN}, with ##, % and %% too. */
static pb_value trim(pb_pool *pool, const char *value, const char *sign, const char *end)
{
    bool is_longest = sign[1] == *sign;
    size_t length = strlen(value);
    PB_AUTO_FREE char *pattern =
        pb_copy_n(sign + 1 + is_longest, PB_MAX(end - sign - 1 - is_longest, 0));
    for (size_t i = 0; i <= length; i++) {
        size_t cut = is_longest ? length - i : i, split = *sign == '#' ? cut : length - cut;
        PB_AUTO_FREE char *front = pb_copy_n(value, split);
        if (fnmatch(pattern, *sign == '#' ? front : value + split, 0) == 0)
            return pb_value_of(pool, *sign == '#' ? value + split : front);
    }
    return pb_value_of(pool, value);
}

/* `at` is past the $. */
static const char *expand_variable(expansion *self, const char *at, int depth)
{
    const char *name = at + (*at == '{'), *after = name + strspn(name, PB_ALNUM "_");
    const char *end = *at == '{' ? skip_unit(at, 0) : after;
    PB_AUTO_FREE char *key = pb_copy_n(name, after - name);
    const pb_variable *variable = pb_variable_find(self->variables, key);
    bool is_set = variable && (*after != ':' || *variable->value.text);
    const char *sign = after + (*after == ':');
    bool has_choice = *at == '{' && (*sign == '-' || *sign == '+') && depth < DEPTH_LIMIT;
    self->needs_shell |= !*key || (!has_choice && (!variable || (*at == '{' && *after != '}')));
    bool trims = *at == '{' && (*after == '#' || *after == '%') && !memchr(after, '$', end - after);
    self->is_guess |= *at == '{' && *after != '}' && !has_choice && !trims;
    /* Trimming tries each cut. */
    size_t length = variable ? strlen(variable->value.text) + strlen(variable->value.template) : 0;
    if ((*self->expanded += trims ? length + length * length / 64 : length) > PB_EXPANSION_LIMIT)
        return strchr(end, '\0');
    if (trims && variable)
        add_value(self, trim(self->pool, variable->value.text, after, end - 1));
    else if (!*key && *at != '{')
        pb_buffer_printf(&self->text, "$");
    else if (has_choice && is_set == (*sign == '+'))
        expand(self, sign + 1, end - 1, depth + 1);
    else if (variable)
        add_value(self, variable->value);
    return end;
}

static void expand(expansion *self, const char *at, const char *end, int depth)
{
    for (char quote = 0; at < end;) {
        char c = *at++;
        if (quote ? c == quote : c == '"' || c == '\'')
            quote = (char)(quote ? 0 : c);
        else if (c == '\\' && quote != '\'' && at < end && (!quote || strchr("\"$\\", *at)))
            pb_buffer_add(&self->text, at++, 1);
        else if (c == '$' && quote != '\'')
            at = expand_variable(self, at, depth);
        else
            pb_buffer_add(&self->text, &c, 1);
        self->needs_shell |= c == '`' || (!quote && strchr("|<>~", c));
    }
}

bool pb_word_expand(pb_pool *pool, const pb_variables *variables, const char *word,
                    size_t *expanded, pb_value *value)
{
    expansion self = {pool, variables, expanded};
    expand(&self, word, word + strlen(word), 0);
    add_value(&self, (pb_value){"", ""});
    *value = (pb_value){pb_pool_own(pool, self.text.data), pb_pool_own(pool, self.template.data),
                        self.is_guess};
    return !self.needs_shell;
}
