#include "recipe/template_syntax.h"

#define OPEN "${{"
#define CLOSE "}}"

/* Quoted text may hold braces. An apostrophe inside a word starts no quote. */
static const char *find_close(const char *at)
{
    for (; *at && !pb_after(at, CLOSE); at++)
        if (strchr("'\"", *at) && !strchr(PB_ALNUM, at[-1]))
            at = strchr(at + 1, *at) ?: at;
    return *at ? at : NULL;
}

int pb_template_next(const char **rest, pb_buffer *before, char **expression)
{
    const char *open = strstr(*rest, OPEN);
    pb_buffer_add(before, *rest, open ? (size_t)(open - *rest) : strlen(*rest));
    if (!open)
        return 0;
    const char *start = open + strlen(OPEN), *close = find_close(start);
    if (!close)
        return pb_fail("\"" OPEN "\" is never closed; add \"" CLOSE "\"");
    *expression = pb_copy_n(start, close - start);
    *rest = close + strlen(CLOSE);
    return 1;
}

void pb_template_add_literal(pb_buffer *template, const char *text)
{
    for (const char *open; (open = strstr(text, OPEN)); text = open + strlen(OPEN))
        pb_buffer_printf(template, "%.*s" OPEN " '" OPEN "' " CLOSE, (int)(open - text), text);
    pb_buffer_printf(template, "%s", text);
}
