#include "core/error.h"

#include "core/progress.h"
#include "core/text.h"

struct pb_error {
    int exit_code;
    char *place;
    char *message;
};

static __thread pb_error *pending;

void pb_error_clear(void)
{
    if (!pending)
        return;
    free(pending->place);
    free(pending->message);
    free(pending);
    pending = NULL;
}

static void replace(char **field, char *text)
{
    free(*field);
    *field = text;
}

void pb_error_set(int exit_code, const pb_position *at, int errnum, const char *format, ...)
{
    PB_FORMAT_ARGUMENTS(text, format);
    pb_error_clear();
    pending = pb_alloc(sizeof *pending);
    pending->exit_code = exit_code;
    pending->message = errnum ? pb_format("%s: %s", text, strerror(errnum)) : pb_copy(text);
    if (at)
        pb_error_locate(*at);
}

void pb_error_prefix(const char *format, ...)
{
    if (!pending)
        return;
    PB_FORMAT_ARGUMENTS(text, format);
    replace(&pending->message, pb_format("%s: %s", text, pending->message));
}

void pb_error_append(const char *format, ...)
{
    if (!pending)
        return;
    PB_FORMAT_ARGUMENTS(text, format);
    pb_buffer message = {0};
    pb_buffer_printf(&message, "%s", pending->message);
    PB_AUTO(pb_strings) lines = pb_split(text, "\n");
    PB_EACH (line, lines)
        pb_buffer_printf(&message, "\n  %s", *line);
    replace(&pending->message, message.data);
}

int pb_error_locate(pb_position at)
{
    if (!pending)
        return -1;
    pending->exit_code = PB_EXIT_USAGE;
    return pb_error_place(at);
}

int pb_error_place(pb_position at)
{
    if (!pending)
        return -1;
    replace(&pending->place,
            at.line ? pb_format("%s:%d:%d", at.file, at.line, at.column) : pb_copy(at.file));
    return -1;
}

int pb_error_attribute(const char *step)
{
    if (pending && !pending->place)
        pending->place = pb_copy(step);
    return -1;
}

const char *pb_error_message(void)
{
    return pending ? pending->message : "";
}

pb_error *pb_error_take(void)
{
    return PB_STEAL(pending);
}

int pb_error_raise(pb_error *error)
{
    pb_error_clear();
    pending = error;
    return -1;
}

int pb_error_report(void)
{
    if (!pending)
        return PB_EXIT_FAILED;
    int exit_code = pending->exit_code;
    pb_say("%s: error: %s", pending->place ?: "primusbuild", pending->message);
    pb_error_clear();
    return exit_code;
}
