#include "slurm_lists.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SEPARATORS ", \t\r\n"
#define REFUSE(self, ...) (snprintf((self)->error, HOSTLIST_ERROR_BYTES, __VA_ARGS__), false)

enum { LONGEST_NAME = 255, LONGEST_NUMBER = 9 };

typedef struct {
    comm_host_visitor *visit;
    void *context;
    char *error;
    bool stopped;
    char name[LONGEST_NAME + LONGEST_NUMBER + 1];
} expansion;

static bool read_number(expansion *self, const char **text, long *number)
{
    size_t digits = strspn(*text, "0123456789");
    if (!digits || digits > LONGEST_NUMBER)
        return REFUSE(self, "a number is missing or too long at \"%.20s\"", *text);
    *number = strtol(*text, (char **)text, 10);
    return true;
}

/* The name has `length` characters so far, and `rest` is what is left of its item. */
static bool expand(expansion *self, size_t length, const char *rest)
{
    size_t plain = strcspn(rest, "[]" SEPARATORS);
    if (length + plain > LONGEST_NAME)
        return REFUSE(self, "a name is longer than %d characters", LONGEST_NAME);
    memcpy(self->name + length, rest, plain);
    length += plain;
    rest += plain;
    if (*rest != '[' && *rest != ']') {
        self->name[length] = '\0';
        self->stopped = !self->visit(self->name, self->context);
        return true;
    }
    const char *close = strchr(rest, ']');
    if (!close || *rest == ']')
        return REFUSE(self, "its brackets do not match");
    while (rest < close) {
        const char *start = ++rest;
        long first;
        if (!read_number(self, &rest, &first))
            return false;
        int width = (int)(rest - start);
        long last = first;
        if (*rest == '-') {
            rest++;
            if (!read_number(self, &rest, &last))
                return false;
        }
        if (last < first || (*rest != ',' && *rest != ']'))
            return REFUSE(self, "the range that ends at \"%.20s\" is wrong", rest);
        for (long number = first; number <= last && !self->stopped; number++)
            if (!expand(self, length + sprintf(self->name + length, "%0*ld", width, number),
                        close + 1))
                return false;
    }
    return true;
}

static const char *end_of_item(const char *text)
{
    for (bool inside = false; *text && (inside || !strchr(SEPARATORS, *text)); text++)
        inside = *text == '[' || (inside && *text != ']');
    return text;
}

bool comm_hostlist_visit(const char *list, comm_host_visitor *visit, void *context,
                         char error[HOSTLIST_ERROR_BYTES])
{
    expansion self = {visit, context, error};
    for (; !self.stopped && *(list += strspn(list, SEPARATORS)); list = end_of_item(list))
        if (!expand(&self, 0, list))
            return false;
    return true;
}

bool comm_task_counts_next(const char **list, long *tasks, long *nodes)
{
    const char *item = *list + strspn(*list, ",");
    char *rest;
    *tasks = strtol(item, &rest, 10);
    *nodes = strncmp(rest, "(x", 2) == 0 ? strtol(rest + 2, NULL, 10) : 1;
    *list = item + strcspn(item, ",");
    return *item;
}
