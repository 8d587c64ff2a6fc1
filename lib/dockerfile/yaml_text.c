#include "dockerfile/importing.h"

static void add_scalar(pb_buffer *yaml, const char *text, int indent)
{
    bool is_block = strchr(text, '\n') && !strchr(" \t\n", *text) && !pb_ends_with(text, "\n");
    for (const char *c = text; *c; c++)
        is_block &= (unsigned char)*c >= ' ' || *c == '\n' || *c == '\t';
    if (is_block) {
        pb_buffer_printf(yaml, "|-\n%*s", indent, "");
        for (; *text; text++)
            pb_buffer_printf(yaml, "%c%*s", *text, *text == '\n' ? indent : 0, "");
    } else if (pb_only(text, PB_ALNUM "_./+-") && *text != '-' && strcasecmp(text, "null") != 0) {
        pb_buffer_printf(yaml, "%s", text);
    } else {
        PB_AUTO_JSON json_t *string = json_string_nocheck(text);
        PB_AUTO_FREE char *quoted = json_dumps(string, JSON_ENCODE_ANY);
        pb_buffer_printf(yaml, "%s", quoted ?: "\"\"");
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
