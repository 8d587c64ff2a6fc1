#include "hook/hostlist.h"

enum { LONGEST_NAME = 255, LONGEST_NUMBER = 9 };

typedef struct {
    char name[LONGEST_NAME + LONGEST_NUMBER + 1];
    size_t limit;
    pb_strings *hosts;
} expansion;

static int read_number(const char **text, long *number)
{
    size_t digits = strspn(*text, PB_DIGITS);
    if (!digits || digits > LONGEST_NUMBER)
        return pb_fail("a number is missing or too long at \"%.20s\"", *text);
    *number = strtol(*text, (char **)text, 10);
    return (int)digits;
}

/* The name has `length` characters so far, and `rest` goes on to the end of one item. */
static int expand(expansion *self, size_t length, const char *rest)
{
    size_t plain = strcspn(rest, "[]");
    if (length + plain > LONGEST_NAME)
        return pb_fail("a name is longer than %d characters", LONGEST_NAME);
    memcpy(self->name + length, rest, plain);
    length += plain;
    rest += plain;
    if (!*rest)
        return pb_strings_take(self->hosts, pb_copy_n(self->name, length)), 0;
    const char *close = strchr(rest, ']');
    if (!close || *rest == ']')
        return pb_fail("its brackets do not match");
    while (rest < close) {
        long first, last;
        rest++;
        int width = read_number(&rest, &first);
        PB_TRY(width);
        last = first;
        if (*rest == '-' && ++rest)
            PB_TRY(read_number(&rest, &last));
        if (last < first || (*rest != ',' && *rest != ']'))
            return pb_fail("the range that ends at \"%.20s\" is wrong", rest);
        for (long number = first; number <= last && self->hosts->count < self->limit; number++)
            PB_TRY(expand(self, length + sprintf(self->name + length, "%0*ld", width, number),
                          close + 1));
    }
    return 0;
}

int pb_hostlist_expand(const char *text, size_t limit, pb_strings *hosts)
{
    expansion self = {.limit = limit, .hosts = hosts};
    while (*(text += strspn(text, ", \t\r\n")) && hosts->count < limit) {
        const char *end = text;
        for (bool inside = false; *end && (inside || !strchr(", \t\r\n", *end)); end++)
            inside = *end == '[' || (inside && *end != ']');
        PB_AUTO_FREE char *item = pb_copy_n(text, end - text);
        PB_TRY(expand(&self, 0, item));
        text = end;
    }
    return 0;
}
