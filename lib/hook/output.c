#include "hook/output.h"

#include "hook/ledger.h"
#include "hook/marker.h"

#define EXTRA_ARGUMENTS "PRIMUSBUILD_EXTRA_ARGS"

static bool is_final(const pb_node *node, const pb_event *event)
{
    return event->name && pb_ledger_last(node, event->name) == event;
}

static const char *quoted(pb_node *node, const char *text)
{
    return pb_pool_own(node->pool, pb_shell_quote(text));
}

static const char *extra_arguments(pb_node *node)
{
    PB_AUTO(pb_strings) words = {0};
    PB_EACH (word, node->extra)
        pb_strings_add(&words, quoted(node, *word));
    return pb_pool_own(node->pool, pb_strings_join(&words, " "));
}

static void add_sh(pb_node *node, pb_buffer *text)
{
    PB_EACH (event, node->events)
        if (is_final(node, event) && event->value)
            pb_buffer_printf(text, "export %s=%s\n", event->name, quoted(node, event->value));
        else if (is_final(node, event))
            pb_buffer_printf(text, "unset %s\n", event->name);
    if (node->extra.count)
        pb_buffer_printf(text, "export " EXTRA_ARGUMENTS "=%s\n",
                         quoted(node, extra_arguments(node)));
    const char *marker = pb_marker_text(node, false);
    if (strchr(marker, ' ') && !pb_equal(marker, getenv(PB_MARKER)))
        pb_buffer_printf(text, "export " PB_MARKER "=%s\n", quoted(node, marker));
}

/* As docker's --env-file reads it: no quotes, and no way to write a line end. */
static int add_dotenv_line(pb_buffer *text, const char *name, const char *value)
{
    if (strpbrk(value, "\r\n"))
        return pb_fail("%s holds a line end, which dotenv cannot; use --format sh or json", name);
    pb_buffer_printf(text, "%s=%s\n", name, value);
    return 0;
}

static int add_dotenv(pb_node *node, pb_buffer *text)
{
    PB_EACH (event, node->events)
        if (is_final(node, event) && event->value)
            PB_TRY(add_dotenv_line(text, event->name, event->value));
    return node->extra.count ? add_dotenv_line(text, EXTRA_ARGUMENTS, extra_arguments(node)) : 0;
}

static int add_json(pb_node *node, pb_buffer *text)
{
    PB_AUTO_JSON json_t *result = json_pack("{s:{}, s:[]}", "env", "args");
    PB_EACH (event, node->events) {
        if (!is_final(node, event))
            continue;
        if (!event->value)
            json_array_append_new(pb_json_member(result, "unset", json_array()),
                                  json_string(event->name));
        else if (json_object_set_new(json_object_get(result, "env"), event->name,
                                     json_string(event->value)) < 0)
            return pb_fail("%s is not UTF-8, as JSON must be; use --format sh", event->name);
    }
    PB_EACH (word, node->extra)
        if (json_array_append_new(json_object_get(result, "args"), json_string(*word)) < 0)
            return pb_fail("an extra argument is not UTF-8, as JSON must be; use --format sh");
    if (node->job.count)
        json_object_set_new(
            result, "command",
            pb_json_from_strings(node->wrapped.count ? &node->wrapped : &node->job));
    PB_AUTO_FREE char *line = json_dumps(result, 0);
    pb_buffer_printf(text, "%s\n", line);
    return 0;
}

int pb_print_changes(pb_node *node)
{
    PB_AUTO(pb_buffer) text = {0};
    if (node->options->format == PB_FORMAT_JSON)
        PB_TRY(add_json(node, &text));
    else if (node->options->format == PB_FORMAT_DOTENV)
        PB_TRY(add_dotenv(node, &text));
    else
        add_sh(node, &text);
    fputs(pb_buffer_text(&text), stdout);
    return 0;
}
