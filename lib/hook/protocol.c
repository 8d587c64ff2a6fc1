#include "hook/protocol.h"

#include "hook/ledger.h"

enum { TAIL_LINES = 8, TAIL_COLUMNS = 400, SHOWN_LIMIT = 1 << 20, SETTING_LIMIT = 2000 };

/* logging.sh puts this before an error that only rank 0 shows. */
#define HELD_BACK '\x1f'

static void log_line(pb_transcript *self, const char *line)
{
    bool held_back = *line == HELD_BACK;
    if (self->tail.count == TAIL_LINES) {
        free(self->tail.items[0]);
        memmove(self->tail.items, self->tail.items + 1, self->tail.count-- * sizeof(char *));
    }
    if (*line)
        pb_strings_take(&self->tail, strndup(line + held_back, TAIL_COLUMNS));
    if (held_back || self->bytes_shown > SHOWN_LIMIT)
        return;
    PB_AUTO_FREE char *public = pb_mask(&self->node->masker, line);
    fprintf(stderr, "%s\n", public);
    if ((self->bytes_shown += strlen(line) + 1) > SHOWN_LIMIT)
        pb_node_warn(self->node, "it floods its output; what follows the first MiB is not shown");
}

static int check_setting(pb_transcript *self, const char *line, size_t size, const char *name,
                         bool is_variable)
{
    bool well_named = pb_only(name, is_variable ? PB_ALNUM "_" : PB_ALNUM "_.") &&
                      !strchr(PB_DIGITS ".", *name) && !pb_ends_with(name, ".");
    const char *fault = !well_named ? is_variable ? "a variable's name has only letters, digits "
                                                    "and _, and no digit first"
                                                  : "an argument's name has only letters, digits, "
                                                    "_ and dots between them"
                        : strlen(line) < size      ? "its value holds a NUL byte"
                        : pb_ends_with(line, "\r") ? "it ends in a carriage return; something "
                                                     "that the hook reads has CRLF line ends"
                                                   : NULL;
    if (fault)
        return pb_fail("line %zu of its output, \"%s.%.100s=...\", is malformed: %s", self->lines,
                       is_variable ? "env" : "extra", pb_node_redact(self->node, name), fault);
    if (++self->settings > SETTING_LIMIT)
        return pb_fail("it floods its output with more than the limit of %d settings",
                       SETTING_LIMIT);
    return 0;
}

int pb_transcript_read(char *line, size_t size, void *transcript)
{
    pb_transcript *self = transcript;
    self->lines++;
    const char *variable = pb_after(line, "env."), *rest = variable ?: pb_after(line, "extra.");
    /* "env.sh: line 3: ..." is a shell's message. */
    if (!rest || rest[strcspn(rest, "=:")] != '=') {
        if (rest && !strchr(rest, ':') && self->bytes_shown <= SHOWN_LIMIT)
            pb_node_warn(self->node,
                         "line %zu of its output, \"%.100s\", is malformed, and sets "
                         "nothing: it lacks =VALUE",
                         self->lines, line);
        log_line(self, line);
        return 0;
    }
    PB_AUTO_FREE char *name = pb_copy_n(rest, strcspn(rest, "="));
    const char *value = rest + strlen(name) + 1;
    PB_TRY(check_setting(self, line, size, name, variable));
    if (variable)
        return pb_ledger_force(self->node, name, value, NULL);
    pb_ledger_append_argument(self->node, pb_node_text(self->node, "--%s", name), NULL);
    pb_ledger_append_argument(self->node, value, NULL);
    return 0;
}

int pb_transcript_hint(pb_transcript *self)
{
    PB_EACH (line, self->tail)
        (void)pb_hint("| %s", pb_node_redact(self->node, *line));
    return -1;
}

void pb_transcript_release(pb_transcript *self)
{
    pb_strings_release(&self->tail);
}
