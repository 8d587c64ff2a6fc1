/*
 * A JSON reader whose values know their path, for error messages. Integers keep all 64 bits.
 *
 * The root owns the whole tree. The caller releases it with json_release, even if parsing fails.
 * Other values are borrowed from the tree.
 */
#pragma once

#include "../src/error.h"

typedef enum {
    JSON_NULL,
    JSON_FLAG,
    JSON_WHOLE,
    JSON_OTHER_NUMBER,
    JSON_TEXT,
    JSON_LIST,
    JSON_OBJECT
} json_kind;

typedef struct json {
    json_kind kind;
    uint32_t index; /* in its parent */
    const struct json *parent;
    char *key, *text;
    uint64_t number;
    LIST(struct json *) members;
} json;

primuscomm_status json_parse(const char *text, size_t bytes, json **root);
void json_release(json **root);

/* Fails with BAD_PLAN, after the value's path. */
__attribute__((format(printf, 2, 3))) void json_set_error(const json *value, const char *format,
                                                          ...);
#define JSON_FAIL(value, ...) (json_set_error(value, __VA_ARGS__), PRIMUSCOMM_BAD_PLAN)

primuscomm_status json_expect(const json *value, json_kind kind);
/* An optional member that is absent or null gives an empty value without a parent. */
primuscomm_status json_get(const json *object, const char *key, json_kind kind, bool required,
                           const json **value);
primuscomm_status json_whole(const json *value, uint64_t least, uint64_t most, uint64_t *number);
/* Leaves `number` alone if the member may be absent, and is. */
primuscomm_status json_get_whole(const json *object, const char *key, bool required, uint64_t least,
                                 uint64_t most, uint64_t *number);
/* `choices` ends with NULL. Letter case does not matter. */
primuscomm_status json_get_choice(const json *object, const char *key, const char *const *choices,
                                  int *choice);
