/* Writes YAML that recipe/yaml.h reads back as the same texts. The caller frees each result, which
 * is NULL if a text is not UTF-8. */
#pragma once

#include "core/json.h"

/* `tree` holds only objects, arrays and strings. */
char *pb_yaml_from_json(const json_t *tree);
/* Quotes `text` as a one-line scalar that is valid anywhere, also inside [ ] or { }. */
char *pb_yaml_quote(const char *text);
