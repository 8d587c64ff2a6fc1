#include "core/json.h"

#include "core/file.h"

enum { JSON_SIZE_LIMIT = 64 << 20 };

json_t *pb_json_parse(const pb_buffer *text, const char *name)
{
    const char *start = pb_skip_bom(pb_buffer_text(text));
    json_error_t error;
    json_t *value = json_loadb(start, text->size - (start - pb_buffer_text(text)),
                               JSON_REJECT_DUPLICATES, &error);
    if (!value)
        (void)pb_fail("%s:%d:%d: not valid JSON: %s", name, error.line, error.column, error.text);
    return value;
}

json_t *pb_json_read(const char *path)
{
    PB_AUTO(pb_buffer) text = {0};
    return pb_file_read(path, JSON_SIZE_LIMIT, &text) < 0 ? NULL : pb_json_parse(&text, path);
}

char *pb_json_compact(const json_t *value)
{
    return json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY);
}

char *pb_json_pretty(const json_t *value)
{
    PB_AUTO_FREE char *text = json_dumps(value, JSON_INDENT(2) | JSON_SORT_KEYS);
    return pb_format("%s\n", text);
}

pb_digest pb_json_digest(const json_t *value)
{
    PB_AUTO_FREE char *text = pb_json_compact(value);
    return pb_digest_of_text(text);
}

void pb_json_print(const json_t *value)
{
    json_dumpf(value, stdout, JSON_REAL_PRECISION(9));
    putchar('\n');
}

void pb_json_print_table(const json_t *table)
{
    PB_AUTO_FREE int *widths = pb_alloc(json_array_size(json_array_get(table, 0)) * sizeof(int));
    PB_JSON_EACH (row, table)
        PB_JSON_EACH (cell, row)
            widths[cell_index] = PB_MAX(widths[cell_index], (int)json_string_length(cell));
    PB_JSON_EACH (row, table) {
        PB_AUTO(pb_buffer) line = {0};
        PB_JSON_EACH (cell, row)
            pb_buffer_printf(&line, "%-*s  ", widths[cell_index], json_string_value(cell));
        for (size_t i = 0; i < line.size; i++)
            if ((unsigned char)line.data[i] < ' ')
                line.data[i] = ' ';
        while (line.size && line.data[line.size - 1] == ' ')
            line.size--;
        printf("%.*s\n", (int)line.size, pb_buffer_text(&line));
    }
}

int pb_json_write(const char *path, const json_t *value)
{
    PB_AUTO_FREE char *text = pb_json_pretty(value);
    return pb_file_replace(path, text, strlen(text));
}

const char *pb_json_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* jansson refuses bytes that are not UTF-8. Dropping such a value would drop it from a cache key,
 * so its digest stands in. */
static json_t *any_string(const char *text)
{
    return json_string(text) ?: json_string(pb_digest_of_text(text).text);
}

void pb_json_set_text(json_t *object, const char *key, const char *text)
{
    if (text)
        json_object_set_new(object, key, any_string(text));
}

json_t *pb_json_member(json_t *object, const char *key, json_t *empty)
{
    json_t *member = json_object_get(object, key);
    if (member && json_typeof(member) == json_typeof(empty)) {
        json_decref(empty);
        return member;
    }
    json_object_set_new(object, key, empty);
    return empty;
}

json_t *pb_json_from_strings(const pb_strings *list)
{
    json_t *array = json_array();
    PB_EACH (item, *list)
        json_array_append_new(array, any_string(*item));
    return array;
}

pb_strings pb_json_to_strings(const json_t *array)
{
    pb_strings list = {0};
    PB_JSON_EACH (item, array)
        if (json_is_string(item))
            pb_strings_add(&list, json_string_value(item));
    return list;
}
