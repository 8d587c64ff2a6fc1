#include "oci/toml.h"

#include "core/file.h"

enum { FILE_LIMIT = 16 << 20, DEEPEST = 32 };

typedef struct {
    const char *path, *start, *at;
} reader;

static int fault(const reader *self, const char *what)
{
    int line = 1;
    for (const char *c = self->start; c < self->at; c++)
        line += *c == '\n';
    return pb_fail("%s:%d: %s", self->path, line, what);
}

static bool take(reader *self, const char *text)
{
    const char *rest = pb_after(self->at, text);
    self->at = rest ?: self->at;
    return rest;
}

static void skip_blanks(reader *self)
{
    self->at += strspn(self->at, " \t\r");
    if (*self->at == '#')
        self->at = strchrnul(self->at, '\n');
}

static void skip_lines(reader *self)
{
    do
        skip_blanks(self);
    while (take(self, "\n"));
}

/* JSON has the same escapes, but for \U, which no name of an image needs. */
static int read_escape(reader *self, pb_buffer *text)
{
    size_t length = strnlen(self->at, self->at[1] == 'u' ? 6 : 2);
    PB_AUTO_FREE char *quoted = pb_format("\"%.*s\"", (int)length, self->at);
    PB_AUTO_JSON json_t *value = json_loads(quoted, JSON_DECODE_ANY, NULL);
    if (!value)
        return fault(self, "a string has an unknown escape");
    pb_buffer_printf(text, "%s", json_string_value(value));
    self->at += length;
    return 0;
}

static int read_string(reader *self, pb_buffer *text)
{
    char end[4] = {*self->at, *self->at, *self->at};
    bool is_long = take(self, end);
    if (!is_long) {
        end[1] = '\0';
        self->at++;
    } else if (!take(self, "\n")) {
        take(self, "\r\n");
    }
    while (!take(self, end)) {
        bool escapes = *end == '"' && *self->at == '\\';
        if (!*self->at || (*self->at == '\n' && !is_long))
            return fault(self, "a string has no closing quote");
        if (escapes && is_long && strspn(self->at + 1, " \t\r\n"))
            self->at += 1 + strspn(self->at + 1, " \t\r\n");
        else if (escapes)
            PB_TRY(read_escape(self, text));
        else
            pb_buffer_add(text, self->at++, 1);
    }
    return 0;
}

/* Reads a dotted key. `table` moves to the one that holds its last part, which goes into `name`. */
static int read_key(reader *self, json_t **table, pb_buffer *name)
{
    for (int depth = 0; depth < DEEPEST; depth++) {
        pb_buffer_release(name);
        skip_blanks(self);
        size_t length = strspn(self->at, PB_ALNUM "_-");
        if (*self->at == '"' || *self->at == '\'')
            PB_TRY(read_string(self, name));
        else if (!length)
            return fault(self, "a key is expected");
        pb_buffer_add(name, self->at, length);
        self->at += length;
        skip_blanks(self);
        if (!take(self, "."))
            return 0;
        json_t *inner = json_object_get(*table, pb_buffer_text(name));
        if (!inner)
            json_object_set_new_nocheck(*table, pb_buffer_text(name), inner = json_object());
        *table = json_is_array(inner) ? json_array_get(inner, json_array_size(inner) - 1) : inner;
        if (!json_is_object(*table))
            return fault(self, "a part of this key is not a table");
    }
    return fault(self, "a key has too many parts");
}

static int read_pair(reader *self, json_t *table, int depth);

static int read_value(reader *self, json_t **value, int depth)
{
    PB_AUTO(pb_buffer) text = {0};
    if (*self->at == '"' || *self->at == '\'') {
        PB_TRY(read_string(self, &text));
        *value = json_string(pb_buffer_text(&text));
        return *value ? 0 : fault(self, "a string is not UTF-8");
    }
    if (strspn(self->at, PB_DIGITS "+-")) {
        self->at += strspn(self->at, PB_ALNUM "_+-:. ");
        return *value = json_null(), 0;
    }
    bool is_true = take(self, "true");
    if (is_true || take(self, "false"))
        return *value = json_boolean(is_true), 0;
    const char *end = take(self, "[") ? "]" : take(self, "{") ? "}" : NULL;
    if (!end || depth == DEEPEST)
        return fault(self, "a value is expected; text needs quotes");
    *value = *end == ']' ? json_array() : json_object();
    for (skip_lines(self); !take(self, end); skip_lines(self)) {
        PB_AUTO_JSON json_t *item = NULL;
        PB_TRY(*end == ']' ? read_value(self, &item, depth + 1)
                           : read_pair(self, *value, depth + 1));
        if (item)
            json_array_append(*value, item);
        skip_lines(self);
        if (!take(self, ",") && *self->at != *end)
            return fault(self, "a comma or a closing bracket is expected");
    }
    return 0;
}

static int read_pair(reader *self, json_t *table, int depth)
{
    PB_AUTO(pb_buffer) name = {0};
    PB_AUTO_JSON json_t *value = NULL;
    PB_TRY(read_key(self, &table, &name));
    if (!take(self, "="))
        return fault(self, "\"=\" is expected after a key");
    if (json_object_get(table, pb_buffer_text(&name)))
        return fault(self, "this key is set twice");
    skip_blanks(self);
    PB_TRY(read_value(self, &value, depth));
    return json_object_set_nocheck(table, pb_buffer_text(&name), value);
}

/* `table` comes as the top one, and leaves as that which the heading opens. */
static int read_heading(reader *self, json_t **table)
{
    bool is_list = take(self, "[");
    PB_AUTO(pb_buffer) name = {0};
    PB_TRY(read_key(self, table, &name));
    if (!take(self, is_list ? "]]" : "]"))
        return fault(self, "a heading has no closing bracket");
    json_t *member = json_object_get(*table, pb_buffer_text(&name));
    if (!member)
        json_object_set_new_nocheck(*table, pb_buffer_text(&name),
                                    member = is_list ? json_array() : json_object());
    if (is_list ? !json_is_array(member) : !json_is_object(member))
        return fault(self, "this name is in use for another kind of value");
    *table = member;
    return is_list ? json_array_append_new(member, *table = json_object()) : 0;
}

static int read_lines(reader *self, json_t *top)
{
    json_t *table = top;
    for (skip_lines(self); *self->at; skip_lines(self)) {
        if (take(self, "[")) {
            table = top;
            PB_TRY(read_heading(self, &table));
        } else {
            PB_TRY(read_pair(self, table, 0));
        }
        skip_blanks(self);
        if (*self->at && *self->at != '\n')
            return fault(self, "the line should end here");
    }
    return 0;
}

json_t *pb_toml_read(const char *path)
{
    PB_AUTO(pb_buffer) text = {0};
    if (pb_file_read(path, FILE_LIMIT, &text) < 0)
        return NULL;
    const char *start = pb_skip_bom(pb_buffer_text(&text));
    PB_AUTO_JSON json_t *top = json_object();
    return read_lines(&(reader){path, start, start}, top) < 0 ? NULL : PB_STEAL(top);
}
