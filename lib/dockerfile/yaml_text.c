#include "dockerfile/importing.h"

bool pb_yaml_is_printable(uint32_t c)
{
    return c >= ' ' && (c < 0x7f || c >= 0xa0) && c != 0x2028 && c != 0x2029 && c != 0xfeff &&
           c != 0xfffe && c != 0xffff && c <= PB_UNICODE_LAST;
}

static void add_quoted(pb_buffer *yaml, const char *text)
{
    pb_buffer_printf(yaml, "\"");
    for (const char *start = text; *text; start = text) {
        uint32_t c = pb_unicode_next(&text);
        if (c == '"' || c == '\\' || c == '\n')
            pb_buffer_printf(yaml, "\\%c", c == '\n' ? 'n' : (int)c);
        else if (pb_yaml_is_printable(c))
            pb_buffer_add(yaml, start, text - start);
        else
            pb_buffer_printf(yaml, "\\U%08x", c);
    }
    pb_buffer_printf(yaml, "\"");
}

static void add_scalar(pb_buffer *yaml, const char *text, int indent)
{
    bool is_block = strchr(text, '\n') && !strchr(" \t\n", *text) && !pb_ends_with(text, "\n");
    for (const char *at = text; *at;)
        is_block &=
            *at == '\n' || *at == '\t' ? *at++ != 0 : pb_yaml_is_printable(pb_unicode_next(&at));
    if (is_block) {
        pb_buffer_printf(yaml, "|-\n%*s", indent, "");
        for (; *text; text++)
            pb_buffer_printf(yaml, "%c%*s", *text, *text == '\n' ? indent : 0, "");
    } else if (pb_only(text, PB_ALNUM "_./+-") && *text != '-' && strcasecmp(text, "null") != 0) {
        pb_buffer_printf(yaml, "%s", text);
    } else {
        add_quoted(yaml, text);
    }
}

/* The first line's indentation has been written. */
static void add_value(pb_buffer *yaml, json_t *value, int indent)
{
    const char *key;
    json_t *member;
    int margin = 0;
    json_object_foreach (value, key, member) {
        bool is_nested = json_object_size(member) || json_array_size(member);
        pb_buffer_printf(yaml, "%*s", margin, "");
        add_scalar(yaml, key, 0);
        pb_buffer_printf(yaml, ":%s%*s", is_nested ? "\n" : " ", is_nested ? indent + 2 : 0, "");
        add_value(yaml, member, indent + 2);
        margin = indent;
    }
    PB_JSON_EACH (item, value) {
        pb_buffer_printf(yaml, "%*s- ", item_index ? indent : 0, "");
        add_value(yaml, item, indent + 2);
    }
    if (json_is_string(value))
        add_scalar(yaml, json_string_value(value), indent);
    if (!json_object_size(value) && !json_array_size(value))
        pb_buffer_printf(yaml, "%s\n",
                         json_is_array(value)    ? "[]"
                         : json_is_object(value) ? "{}"
                                                 : "");
}

char *pb_yaml_from_json(const json_t *map)
{
    pb_buffer yaml = {0};
    add_value(&yaml, (json_t *)map, 0);
    return pb_buffer_take(&yaml);
}
