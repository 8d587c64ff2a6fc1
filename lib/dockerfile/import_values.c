/* Expands words to values. A value's template refers to the recipe's vars wherever that is
 * exact. */
#include "dockerfile/importing.h"

#include "frontend/dockerfile/expand.h"
#include "recipe/template.h"

enum { EXPANSION_LIMIT = 16 << 20 };

/* Two of these around a name stand for that variable while a word is expanded. */
#define MARK "\x01"

pb_value pb_value_of(pb_importing *self, const char *literal)
{
    PB_AUTO(pb_buffer) template = {0};
    pb_template_add_literal(&template, literal);
    return (pb_value){TEXT("%s", literal), pb_pool_own(self->pool, pb_buffer_take(&template))};
}

/* Returns the next ${{ }} that is not a literal, without its braces. Moves `at` past it, and
 * appends the text before it to `before`. */
static const char *next_expression(pb_importing *self, const char **at, pb_buffer *before)
{
    for (;;) {
        PB_AUTO_FREE char *expression = NULL;
        if (pb_template_next(at, before, &expression) <= 0)
            return NULL;
        const char *name = pb_trim(expression);
        if (*name != '\'')
            return TEXT("%s", name);
        pb_buffer_add(before, name + 1, strlen(name) - 2);
    }
}

const char *pb_importing_word(pb_importing *self, pb_value value)
{
    PB_AUTO(pb_buffer) word = {0};
    for (const char *at = value.template, *expression = ""; expression;) {
        PB_AUTO(pb_buffer) before = {0};
        expression = next_expression(self, &at, &before);
        PB_AUTO_FREE char *quoted = pb_shell_quote(pb_buffer_text(&before));
        if (before.size || (!expression && !word.size))
            pb_template_add_literal(&word, quoted);
        if (expression)
            pb_buffer_printf(&word, "${{ %s%s | quote }}", expression,
                             pb_after(expression, "arch.") ? " | semicolon" : "");
    }
    return TEXT("%s", word.data);
}

static void fix_args(pb_importing *self, const char *template)
{
    PB_AUTO(pb_buffer) unused = {0};
    for (const char *name; (name = next_expression(self, &template, &unused));) {
        if (pb_after(name, "arch."))
            pb_importing_note(self, false, "what it makes of the arch list does not follow --arch");
        /* A var may use those above it. */
        const char *own = pb_json_text(json_object_get(self->recipe, "vars"), name);
        if (own && !json_object_get(self->findings->fixed_args, name)) {
            json_object_set_new(self->findings->fixed_args, name, json_true());
            fix_args(self, own);
        }
    }
}

const char *pb_importing_freeze(pb_importing *self, pb_value value)
{
    fix_args(self, value.template);
    return value.text;
}

const char *pb_importing_plain(pb_importing *self, pb_value value)
{
    bool is_late = strstr(value.template, "${{ base.") || strstr(value.template, "${{ arch.");
    return is_late ? LITERAL(pb_importing_freeze(self, value)) : value.template;
}

/* Fills `real` with the variables that the word names. `marked` gets the same, but with
 * placeholders for those that a template can refer to. A modifier needs the actual value, so it
 * freezes its variable. */
static void gather(pb_importing *self, const pb_variables *variables, const char *word,
                   pb_strings *real, pb_strings *marked)
{
    bool decides_all = strchr(word, *MARK), is_past_pattern = false;
    PB_AUTO_JSON json_t *names = json_object();
    for (const char *at = word; (at = strchr(at, '$'));) {
        bool has_brace = at[1] == '{';
        const char *start = at + 1 + has_brace;
        PB_AUTO_FREE char *name = pb_expand_name(start);
        at = start + (pb_equal(name, "$") ? 0 : strlen(name));
        if (!json_is_true(json_object_get(names, name)))
            json_object_set_new(names, name,
                                json_boolean(is_past_pattern || (has_brace && *at != '}')));
        is_past_pattern |= has_brace && *at && strchr("#%/", *at);
    }
    const char *name;
    json_t *is_modified;
    json_object_foreach (names, name, is_modified) {
        const pb_variable *variable = pb_variable_find(variables, name);
        if (!variable)
            continue;
        decides_all |= strchr(variable->value.text, *MARK) != NULL;
        pb_strings_addf(real, "%s=%s", name, variable->value.text);
    }
    json_object_foreach (names, name, is_modified) {
        const pb_variable *variable = pb_variable_find(variables, name);
        if (variable && (decides_all || json_is_true(is_modified)))
            pb_strings_addf(marked, "%s=%s", name, pb_importing_freeze(self, variable->value));
        else if (variable)
            pb_strings_addf(marked, "%s=" MARK "%s" MARK, name, name);
    }
}

static const char *without_marks(pb_importing *self, const pb_variables *variables, char *marked)
{
    PB_AUTO(pb_buffer) template = {0};
    while (marked) {
        const char *literal = strsep(&marked, MARK), *name = strsep(&marked, MARK);
        const pb_variable *variable = name ? pb_variable_find(variables, name) : NULL;
        /* Two joined pieces of text could form ${{ together. */
        if (template.size && strchr("${", template.data[template.size - 1]) && *literal == '{')
            return NULL;
        pb_template_add_literal(&template, literal);
        if (variable && template.size && *variable->value.template == '{')
            return NULL;
        pb_buffer_printf(&template, "%s", variable ? variable->value.template : "");
    }
    return TEXT("%s", template.data);
}

static pb_value expand(pb_importing *self, const pb_variables *variables, const char *word,
                       char escape, int (*how)(const pb_expansion *, const char *, char **))
{
    PB_AUTO(pb_strings) real = {0};
    PB_AUTO(pb_strings) marked = {0};
    PB_AUTO_FREE char *text = NULL, *with_marks = NULL;
    if (self->error)
        return (pb_value){"", ""};
    gather(self, variables, word, &real, &marked);
    if (how(&(pb_expansion){escape, &real}, word, &text) < 0 ||
        how(&(pb_expansion){escape, &marked}, word, &with_marks) < 0)
        return pb_importing_stop(self), (pb_value){"", ""};
    pb_value value = pb_value_of(self, text);
    if (!pb_equal(text, with_marks)) {
        const char *template = without_marks(self, variables, with_marks);
        value.template = template ?: value.template;
        PB_EACH (variable, *variables)
            if (!template && pb_env_get(&real, variable->name))
                pb_importing_freeze(self, variable->value);
    }
    pb_importing_count_bytes(self, strlen(value.text) + strlen(value.template));
    return value;
}

void pb_importing_count_bytes(pb_importing *self, size_t bytes)
{
    if ((self->expanded += bytes) <= EXPANSION_LIMIT)
        return;
    (void)pb_fail("the variables expand past the limit of %d MiB", EXPANSION_LIMIT >> 20);
    pb_importing_stop(self);
}

pb_value pb_importing_expand_with(pb_importing *self, const pb_variables *variables,
                                  const char *word)
{
    return expand(self, variables, word, self->file.escape, pb_expand_word);
}

pb_value pb_importing_expand(pb_importing *self, const char *word)
{
    return pb_importing_expand_with(self, &self->chain->variables, word);
}

pb_value pb_importing_expand_heredoc(pb_importing *self, const pb_heredoc *heredoc)
{
    return heredoc->expands
               ? expand(self, &self->chain->variables, heredoc->body, '\\', pb_expand_heredoc)
               : pb_value_of(self, heredoc->body);
}

const char *pb_importing_text(pb_importing *self, const char *word)
{
    return pb_importing_freeze(self, pb_importing_expand(self, word));
}

bool pb_importing_shell_words(pb_importing *self, const pb_strings *raw, pb_values *words)
{
    const pb_variables *variables = &self->chain->variables;
    pb_values list = {0};
    bool is_known = true;
    for (size_t i = 0; is_known && i < raw->count; i++) {
        PB_AUTO(pb_strings) names = {0};
        bool is_split = false;
        is_known = pb_word_is_plain(raw->items[i], &names, &is_split);
        PB_EACH (name, names)
            is_known &= pb_variable_find(variables, *name) != NULL;
        if (!is_known)
            break;
        pb_value value = expand(self, variables, raw->items[i], '\\', pb_expand_word);
        if (!is_split || (*value.text && !strpbrk(value.text, " \t\n*?["))) {
            PB_PUSH(list, value);
            continue;
        }
        is_known = !strpbrk(value.text, "*?[") && !strpbrk(raw->items[i], "\"'\\");
        PB_AUTO(pb_strings) parts = pb_split(pb_importing_freeze(self, value), " \t\n");
        PB_EACH (part, parts)
            PB_PUSH(list, pb_value_of(self, *part));
    }
    pb_pool_own(self->pool, list.items);
    *words = list;
    return is_known;
}
