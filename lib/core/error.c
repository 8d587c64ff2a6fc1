#include "core/error.h"

#include "core/progress.h"
#include "core/text.h"

struct pb_error {
    pb_error_kind kind;
    char *place;
    char *message;
    char *file; /* the file of its position, or NULL */
    int line, column;
};

static __thread pb_error *pending;
static pb_error_watcher *watcher;

void pb_error_clear(void)
{
    if (!pending)
        return;
    free(pending->place);
    free(pending->file);
    free(pending->message);
    free(pending);
    pending = NULL;
}

static void replace(char **field, char *text)
{
    free(*field);
    *field = text;
}

void pb_error_set(pb_error_kind kind, const pb_position *at, int errnum, const char *format, ...)
{
    PB_FORMAT_ARGUMENTS(text, format);
    pb_error_clear();
    pending = pb_alloc(sizeof *pending);
    pending->kind = errnum == ENOENT ? PB_ERROR_NO_FILE : kind;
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

static void set_position(pb_position at)
{
    replace(&pending->file, at.file ? pb_copy(at.file) : NULL);
    pending->line = at.line;
    pending->column = at.column;
}

void pb_error_append_place(pb_position at)
{
    pb_error_append("it is asked for at %s:%d:%d", at.file, at.line, at.column);
    if (pending && !pending->file)
        set_position(at);
}

int pb_error_locate(pb_position at)
{
    pb_error_set_kind(PB_ERROR_USAGE);
    return pb_error_place(at);
}

int pb_error_place(pb_position at)
{
    if (!pending)
        return -1;
    set_position(at);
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

int pb_error_set_kind(pb_error_kind kind)
{
    if (pending)
        pending->kind = kind;
    return -1;
}

bool pb_error_is(pb_error_kind kind)
{
    return pending && pending->kind == kind;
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
    int exit_code = pending->kind == PB_ERROR_USAGE ? PB_EXIT_USAGE : PB_EXIT_FAILED;
    const char *place = pending->place ?: "primusbuild";
    pb_say("%s: error: %s", place, pending->message);
    if (watcher)
        watcher(place, (pb_position){pending->file, pending->line, pending->column},
                pending->message);
    pb_error_clear();
    return exit_code;
}

void pb_error_watch(pb_error_watcher *function)
{
    watcher = function;
}
