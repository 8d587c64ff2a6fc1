#include "hook/declaration.h"

#include "hook/expression.h"
#include "hook/ledger.h"

#include <fnmatch.h>

static int holds(pb_node *node, pb_text condition, bool *result)
{
    *result = true;
    return condition.text ? pb_expression_test(node, condition, result) : 0;
}

/* `*text` is NULL for a key that was not given. */
static int expand(pb_node *node, pb_text given, const char **text)
{
    *text = NULL;
    return given.text ? pb_expression_expand(node, given, text) : 0;
}

/* The message's first line states the cause. Its other lines are hints. */
static int fail_with(pb_node *node, pb_text message)
{
    const char *text;
    PB_TRY(pb_expression_expand(node, message, &text));
    PB_AUTO(pb_strings) lines = pb_split(text, "\n");
    (void)pb_fail("%s", lines.count ? pb_node_redact(node, lines.items[0]) : "it fails");
    for (size_t i = 1; i < lines.count; i++)
        (void)pb_hint("%s", pb_node_redact(node, lines.items[i]));
    return -1;
}

static int check(pb_node *node, const pb_declared_step *step)
{
    bool met;
    PB_TRY(holds(node, step->require, &met));
    if (!met && !step->otherwise.text)
        return pb_fail("it requires %s", step->require.text);
    if (!met || step->fail.text)
        return fail_with(node, met ? step->fail : step->otherwise);
    const char *warning, *note;
    PB_TRY(expand(node, step->warn, &warning));
    PB_TRY(expand(node, step->note, &note));
    if (warning)
        pb_node_warn(node, "%s", warning);
    if (note)
        pb_ledger_note(node, "%s", note);
    return 0;
}

/* Libraries read an empty value as 0, so none is ever set. */
static int set_values(pb_node *node, const pb_declared_step *step, const pb_settings *values,
                      const char *why)
{
    PB_EACH (setting, *values) {
        const char *name = setting->name, *value;
        PB_TRY(pb_expression_expand(node, setting->value, &value));
        if (*value)
            PB_TRY(values == &step->defaults ? pb_ledger_default(node, name, value, why)
                   : values == &step->forced
                       ? pb_ledger_force(node, name, value, why)
                       : pb_ledger_extend(node, name, value, values == &step->prepended, why));
    }
    return 0;
}

static void drop_empty(pb_node *node, const char *pattern, const char *why)
{
    PB_AUTO(pb_strings) names = {0};
    for (char **entry = environ; *entry; entry++)
        if (pb_equal(strchr(*entry, '='), "="))
            pb_strings_take(&names, pb_copy_n(*entry, strlen(*entry) - 1));
    PB_EACH (name, names)
        if (fnmatch(pattern, *name, 0) == 0)
            pb_ledger_drop(node, *name, why ?: "it is empty");
}

static int run_step(pb_node *node, const pb_declared_step *step)
{
    bool applies;
    PB_TRY(holds(node, step->when, &applies));
    if (!applies)
        return 0;
    PB_TRY(check(node, step));
    const char *why, *word;
    PB_TRY(expand(node, step->why, &why));
    const pb_settings *all[] = {&step->defaults, &step->forced, &step->prepended, &step->appended};
    for (size_t i = 0; i < PB_COUNT(all); i++)
        PB_TRY(set_values(node, step, all[i], why));
    PB_EACH (pattern, step->drop_empty)
        drop_empty(node, pattern->text, why);
    PB_EACH (argument, step->args) {
        PB_TRY(pb_expression_expand(node, *argument, &word));
        pb_ledger_append_argument(node, word, why);
    }
    return step->action ? step->action(node) : 0;
}

int pb_declaration_run(pb_node *node, const pb_hook *hook)
{
    bool applies;
    PB_TRY(holds(node, hook->declaration->when, &applies));
    if (!applies)
        return pb_ledger_note(node, "does not run, since this condition is false: %s",
                              hook->declaration->when.text),
               1;
    PB_EACH (step, hook->declaration->steps)
        PB_TRY(run_step(node, step));
    return 0;
}
