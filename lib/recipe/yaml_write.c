#include "recipe/yaml_write.h"

#include <yaml.h>

/* Each of these returns the new node's id, or 0. */
static int add_scalar(yaml_document_t *document, const char *text, bool is_inline)
{
    /* The emitter does not know which plain words a reader treats as null or as a merge key. */
    bool is_special =
        !*text || !strcasecmp(text, "null") || pb_equal(text, "~") || pb_equal(text, "<<");
    bool has_lines = strchr(text, '\n');
    yaml_scalar_style_t style = is_special || (has_lines && is_inline)
                                    ? YAML_DOUBLE_QUOTED_SCALAR_STYLE
                                : has_lines ? YAML_LITERAL_SCALAR_STYLE
                                            : YAML_ANY_SCALAR_STYLE;
    return yaml_document_add_scalar(document, NULL, (const yaml_char_t *)text, -1, style);
}

static int add_node(yaml_document_t *document, json_t *value, bool is_inline)
{
    if (json_is_string(value))
        return add_scalar(document, json_string_value(value), is_inline);
    int id =
        json_is_array(value)
            ? yaml_document_add_sequence(
                  document, NULL, is_inline ? YAML_FLOW_SEQUENCE_STYLE : YAML_ANY_SEQUENCE_STYLE)
            : yaml_document_add_mapping(document, NULL, YAML_ANY_MAPPING_STYLE);
    PB_JSON_EACH (item, value) {
        int item_id = add_node(document, item, is_inline);
        if (!item_id || !yaml_document_append_sequence_item(document, id, item_id))
            return 0;
    }
    const char *key;
    json_t *member;
    json_object_foreach (value, key, member) {
        int key_id = add_scalar(document, key, true),
            member_id = add_node(document, member, is_inline);
        if (!key_id || !member_id ||
            !yaml_document_append_mapping_pair(document, id, key_id, member_id))
            return 0;
    }
    return id;
}

static int collect(void *output, unsigned char *data, size_t size)
{
    pb_buffer_add(output, data, size);
    return 1;
}

static char *emit(const json_t *tree, bool is_inline)
{
    yaml_document_t document;
    yaml_document_initialize(&document, NULL, NULL, NULL, 1, 1);
    if (!add_node(&document, (json_t *)tree, is_inline))
        return yaml_document_delete(&document), NULL;
    PB_AUTO(pb_buffer) output = {0};
    yaml_emitter_t emitter;
    yaml_emitter_initialize(&emitter);
    yaml_emitter_set_output(&emitter, collect, &output);
    yaml_emitter_set_unicode(&emitter, 1);
    yaml_emitter_set_width(&emitter, -1);
    /* This also frees the document. */
    bool is_written = yaml_emitter_dump(&emitter, &document);
    yaml_emitter_delete(&emitter);
    return is_written ? pb_buffer_take(&output) : NULL;
}

char *pb_yaml_from_json(const json_t *tree)
{
    return emit(tree, false);
}

char *pb_yaml_quote(const char *text)
{
    PB_AUTO_JSON json_t *list = json_pack("[o]", json_string_nocheck(text));
    PB_AUTO_FREE char *line = emit(list, true);
    return line ? pb_copy_n(line + 1, strrchr(line, ']') - line - 1) : NULL;
}
