#include "hook/ledger.h"
#include "hook/output.h"

enum { COMMENT_COLUMN = 44 };

typedef struct {
    pb_node *node;
    FILE *stream;
    const char *last_why; /* a step's reason is given once */
} explainer;

static void print_line(explainer *self, const char *statement, const char *comment, const char *why)
{
    if (why && !pb_equal(why, self->last_why))
        fprintf(self->stream, "# Because %s:\n", pb_node_redact(self->node, why));
    self->last_why = why;
    fprintf(self->stream, "%-*s  # %s\n", COMMENT_COLUMN, statement, comment);
}

static const char *comment_on(pb_node *node, const pb_event *event)
{
    const char *source = event->old_author ?: "the environment";
    const char *verb = event->kind == PB_DEFAULTED  ? "default"
                       : event->kind == PB_EXTENDED ? "extended"
                       : event->kind == PB_DROPPED  ? "removed"
                                                    : "forced";
    const char *comment = pb_node_text(node, "%s by %s", verb, event->author);
    if (event->old && !pb_equal(event->old, event->value))
        comment = pb_node_text(node, "%s; replaces %s from %s", comment,
                               pb_ledger_show(node, event->name, event->old, NULL), source);
    const pb_event *last = pb_ledger_last(node, event->name);
    return last == event ? comment : pb_node_text(node, "%s; changed by %s", comment, last->author);
}

static void print_variable(explainer *self, const pb_event *event)
{
    pb_node *node = self->node;
    const char *name = event->name;
    bool masked = false;
    const char *value = event->value ? pb_ledger_show(node, name, event->value, &masked) : NULL;
    if (event->kind == PB_KEPT || event->kind == PB_OVERRULED) {
        const char *source = event->old_author ?: "the environment";
        print_line(
            self, pb_node_text(node, "# %s=%s", name, pb_ledger_show(node, name, event->old, NULL)),
            pb_equal(event->old, event->value)
                ? pb_node_text(node, "kept from %s", source)
                : pb_node_text(node, "kept from %s, in place of %s", source, value ?: "nothing"),
            event->why);
        return;
    }
    if (masked && self->stream == stdout && !isatty(STDOUT_FILENO))
        fprintf(stderr,
                "primusbuild: %s is masked, so these lines do not export it; add --format "
                "sh for that\n",
                name);
    print_line(self,
               value ? pb_node_text(node, "%s %s=%s", masked ? "#" : "export", name, value)
                     : pb_node_text(node, "unset %s", name),
               comment_on(node, event), event->why);
}

/* Returns the last event that it has used. */
static const pb_event *print_arguments(explainer *self, const pb_event *event)
{
    pb_node *node = self->node;
    const pb_event *end = node->events.items + node->events.count, *first = event;
    fputs("# Appends to the job's arguments:", self->stream);
    for (; event < end && event->kind == PB_ARGUMENT && event->author == first->author; event++)
        fprintf(self->stream, " %s", pb_ledger_show(node, "", event->value, NULL));
    fputc('\n', self->stream);
    return event - 1;
}

void pb_explain(pb_node *node, FILE *stream)
{
    explainer self = {node, stream};
    fprintf(stream, "# What the hooks do on %s\n", pb_node_redact(node, pb_node_label(node)));
    const char *author = NULL;
    for (size_t i = 0; i < node->events.count; i++) {
        const pb_event *event = &node->events.items[i];
        /* Skip the removal of an earlier run's default if this run has set the variable again. */
        if (event->kind == PB_DROPPED && !event->why && pb_ledger_last(node, event->name) != event)
            continue;
        if (event->author != author)
            fprintf(stream, "\n## %s\n", pb_node_redact(node, author = event->author));
        if (event->kind == PB_NOTE)
            fprintf(stream, "# %s\n", pb_node_redact(node, event->value));
        else if (event->kind == PB_ARGUMENT)
            i = print_arguments(&self, event) - node->events.items;
        else
            print_variable(&self, event);
    }
}
