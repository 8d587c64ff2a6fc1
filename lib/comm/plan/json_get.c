#include "json.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

static void append_path(const json *value)
{
    if (!value->parent)
        return primuscomm_set_error("$");
    append_path(value->parent);
    if (value->key)
        primuscomm_set_error("%s.%.40s", primuscomm_last_error(), value->key);
    else
        primuscomm_set_error("%s[%u]", primuscomm_last_error(), value->index);
}

void json_set_error(const json *value, const char *format, ...)
{
    char text[ERROR_CAPACITY / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    append_path(value);
    primuscomm_set_error("%s: %s", primuscomm_last_error(), text);
}

primuscomm_status json_expect(const json *value, json_kind kind)
{
    static const char *const names[] = {
        "null",   "true or false", "a whole number from 0 to 2^64-1", "another number", "text",
        "a list", "an object"};
    return value->kind == kind
               ? PRIMUSCOMM_OK
               : JSON_FAIL(value, "expected %s, and found %s", names[kind], names[value->kind]);
}

primuscomm_status json_get(const json *object, const char *key, json_kind kind, bool required,
                           const json **value)
{
    static const json absent = {.text = ""};
    TRY(json_expect(object, JSON_OBJECT));
    *value = &absent;
    EACH (member, object->members) {
        if (strcmp((*member)->key, key) != 0 || (*member)->kind == JSON_NULL)
            continue;
        if (*value != &absent)
            return JSON_FAIL(*member, "the key is given twice");
        *value = *member;
    }
    if (*value != &absent)
        return json_expect(*value, kind);
    return required ? JSON_FAIL(object, "the key \"%s\" is missing", key) : PRIMUSCOMM_OK;
}

primuscomm_status json_whole(const json *value, uint64_t least, uint64_t most, uint64_t *number)
{
    TRY(json_expect(value, JSON_WHOLE));
    if (value->number < least || value->number > most)
        return JSON_FAIL(value,
                         "%" PRIu64 " is out of bounds; it must be from %" PRIu64 " to %" PRIu64,
                         value->number, least, most);
    *number = value->number;
    return PRIMUSCOMM_OK;
}

primuscomm_status json_get_whole(const json *object, const char *key, bool required, uint64_t least,
                                 uint64_t most, uint64_t *number)
{
    const json *value;
    TRY(json_get(object, key, JSON_WHOLE, required, &value));
    return value->parent ? json_whole(value, least, most, number) : PRIMUSCOMM_OK;
}

primuscomm_status json_get_choice(const json *object, const char *key, const char *const *choices,
                                  int *choice)
{
    const json *value;
    TRY(json_get(object, key, JSON_TEXT, true, &value));
    char known[ERROR_CAPACITY / 4] = "";
    for (*choice = 0; choices[*choice]; ++*choice) {
        if (strcasecmp(choices[*choice], value->text) == 0)
            return PRIMUSCOMM_OK;
        snprintf(known + strlen(known), sizeof known - strlen(known), " %s", choices[*choice]);
    }
    return JSON_FAIL(value, "\"%.40s\" is none of:%s", value->text, known);
}
