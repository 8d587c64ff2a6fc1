/* Helpers around jansson. The caller frees a returned `char *`. A returned `const char *` is
 * borrowed from the JSON value. */
#pragma once

#include "core/digest.h"

#include <jansson.h>

#define PB_AUTO_JSON __attribute__((cleanup(json_decrefp)))

/* These return a new reference, or NULL with the error set. */
json_t *pb_json_parse(const pb_buffer *text, const char *name);
json_t *pb_json_read(const char *path);

/* These sort the keys, so that equal values give equal bytes. */
char *pb_json_compact(const json_t *value);
char *pb_json_pretty(const json_t *value);
pb_digest pb_json_digest(const json_t *value);
/* Prints the value on one line of stdout. */
void pb_json_print(const json_t *value);
/* Prints rows of strings as columns on stdout. Control codes become spaces. */
void pb_json_print_table(const json_t *rows);
/* Replaces the file atomically. */
int pb_json_write(const char *path, const json_t *value);

/* A member's text, or NULL if it is absent or no string. */
const char *pb_json_text(const json_t *object, const char *key);
void pb_json_set_text(json_t *object, const char *key, const char *text);
/* Returns a borrowed reference to the member. It takes `empty`, which becomes the member if that is
 * absent or has another type. */
json_t *pb_json_member(json_t *object, const char *key, json_t *empty);
json_t *pb_json_from_strings(const pb_strings *list);
pb_strings pb_json_to_strings(const json_t *array);

#define PB_JSON_EACH(item, array)                                                                  \
    for (size_t item##_index = 0, item##_more = 1;                                                 \
         item##_more && item##_index < json_array_size(array); item##_index++)                     \
        for (json_t * (item) = (item##_more = 0, json_array_get(array, item##_index));             \
             !item##_more; item##_more = 1)
