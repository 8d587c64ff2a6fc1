#include "recipe/template.h"

enum { EXPANSION_LIMIT = 4 << 20 };

static int look_up(const pb_template_scope *scope, const char *name, pb_strings *values)
{
    size_t length = strlen(name);
    if (length >= 2 && name[0] == '\'' && name[length - 1] == '\'') {
        pb_strings_take(values, pb_copy_n(name + 1, length - 2));
        return 0;
    }
    pb_suggestion suggestion = {.word = name};
    PB_EACH (var, scope->recipe->vars) {
        if (pb_equal(var->name, name)) {
            pb_strings_add(values, var->value.text);
            return 0;
        }
        pb_suggestion_offer(&suggestion, var->name);
    }
    if (pb_equal(name, "prefix")) {
        pb_strings_add(values, scope->recipe->prefix);
        return 0;
    }
    const pb_platform *platform = scope->recipe->platform ?: PB_HOST_PLATFORM;
    const char *const facts[][2] = {{"platform", platform->name},
                                    {"platform.arch", platform->cpu},
                                    {"platform.machine", platform->machine}};
    for (size_t i = 0; i < PB_COUNT(facts); i++) {
        if (pb_equal(name, facts[i][0]))
            return pb_strings_add(values, facts[i][1]), 0;
        pb_suggestion_offer(&suggestion, facts[i][0]);
    }
    if (pb_after(name, "arch.") || pb_after(name, "base.")) {
        if (scope->lookup)
            return scope->lookup(name, values, scope->context);
        return pb_fail(
            "%s has no value here; it can be used only in commands, variables and labels", name);
    }
    pb_suggestion_offer(&suggestion, "prefix");
    if (suggestion.best)
        return pb_fail("unknown variable \"%s\"; did you mean %s?", name, suggestion.best);
    return pb_fail("unknown variable \"%s\"; declare it under vars, or write ${%s} for the shell's",
                   name, name);
}

static int apply_filter(const char *filter, pb_strings *values)
{
    static const struct {
        const char *name, *separator;
    } joins[] = {{"comma", ","}, {"semicolon", ";"}, {"space", " "}};
    for (size_t i = 0; i < PB_COUNT(joins); i++) {
        if (!pb_equal(filter, joins[i].name))
            continue;
        char *joined = pb_strings_join(values, joins[i].separator);
        pb_strings_release(values);
        pb_strings_take(values, joined);
        return 0;
    }
    if (!pb_equal(filter, "quote"))
        return pb_fail("unknown filter \"%s\"; there are comma, semicolon, space and quote",
                       filter);
    PB_EACH (value, *values) {
        PB_AUTO_FREE char *plain = *value;
        *value = pb_shell_quote(plain);
    }
    return 0;
}

static int evaluate(const pb_template_scope *scope, const char *expression, pb_buffer *output)
{
    PB_AUTO(pb_strings) parts = pb_split(expression, "|");
    PB_AUTO(pb_strings) values = {0};
    if (!parts.count || !*pb_trim(parts.items[0]))
        return pb_fail("${{ }} is empty; put a variable's name in it");
    PB_TRY(look_up(scope, pb_trim(parts.items[0]), &values));
    for (size_t i = 1; i < parts.count; i++)
        PB_TRY(apply_filter(pb_trim(parts.items[i]), &values));
    PB_AUTO_FREE char *text = pb_strings_join(&values, ";");
    pb_buffer_printf(output, "%s", text);
    return output->size > EXPANSION_LIMIT ? pb_fail("this expands past the limit of 4 MiB") : 0;
}

static bool is_deferred(const char *expression)
{
    const char *name = expression + strspn(expression, " \t\n"), *rest = pb_after(name, "prefix");
    return pb_after(name, "arch.") || (rest && strchr(" \t\n|", *rest));
}

static int defer(const pb_template_scope *scope, const char *expression, pb_buffer *output)
{
    if (is_deferred(expression))
        return pb_buffer_printf(output, "${{%s}}", expression), 0;
    PB_AUTO(pb_buffer) value = {0};
    PB_TRY(evaluate(scope, expression, &value));
    pb_template_add_literal(output, pb_buffer_text(&value));
    return 0;
}

int pb_template_expand(const pb_template_scope *scope, pb_text text, char **result)
{
    PB_AUTO(pb_buffer) output = {0};
    const char *rest = text.text;
    for (int found = 1; found;) {
        PB_AUTO_FREE char *expression = NULL;
        found = pb_template_next(&rest, &output, &expression);
        if (found < 0 ||
            (found && (scope->defer ? defer : evaluate)(scope, expression, &output) < 0))
            return pb_error_locate(text.at);
    }
    *result = pb_buffer_take(&output);
    return 0;
}
