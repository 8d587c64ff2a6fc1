#include "json.h"

#include <ctype.h>
#include <errno.h>

enum { DEPTH_LIMIT = 32, VALUE_LIMIT = 4 << 20 };

typedef struct {
    const char *start, *at, *end;
    size_t values;
} reader;

static primuscomm_status expected(const reader *in, const json *where, const char *what)
{
    size_t line = 1;
    for (const char *c = in->start; c < in->at; c++)
        line += *c == '\n';
    return JSON_FAIL(where, "expected %s %s line %zu", what,
                     in->at < in->end ? "on" : "before the end, on", line);
}

static bool accept(reader *in, const char *word)
{
    while (in->at < in->end && isspace((unsigned char)*in->at))
        in->at++;
    size_t length = strlen(word);
    bool found = (size_t)(in->end - in->at) >= length && memcmp(in->at, word, length) == 0;
    in->at += found ? length : 0;
    return found;
}

/* The value of a \uXXXX at `at`, or -1. */
static long escape_at(const char *at, const char *end)
{
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return -1;
    const char digits[] = {at[2], at[3], at[4], at[5], '\0'};
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

/* The library cannot count on a locale that has UTF-8. */
static char *put_escaped(reader *in, const char *close, char *to)
{
    long code = escape_at(in->at, close), low = escape_at(in->at += 6, close);
    if (code >> 10 == 0x36 && low >> 10 == 0x37) {
        code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
        in->at += 6;
    }
    if (code < ' ' || (code >= 0x7f && code < 0xa0) || code >> 11 == 0x1b)
        code = '?';
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *to++ = (char)(more ? 0xff80 >> more | code >> 6 * more : code);
    while (more--)
        *to++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    return to;
}

/* Strings only serve as names in messages, so an unprintable character becomes "?". */
static primuscomm_status read_text(reader *in, const json *where, char **text)
{
    const char *close = in->at;
    while (close < in->end && *close != '"' && *close != '\n')
        close += *close == '\\' && close + 1 < in->end ? 2 : 1;
    if (close == in->end || *close != '"')
        return expected(in, where, "a closing quote");
    ALLOCATE(*text, close - in->at + 1);
    for (char *to = *text; in->at < close;) {
        if (escape_at(in->at, close) >= 0) {
            to = put_escaped(in, close, to);
            continue;
        }
        unsigned long code = (unsigned char)*in->at++;
        if (code == '\\') {
            code = strchr("\"\\/", *in->at) ? (unsigned char)*in->at : 0;
            in->at++;
        }
        *to++ = (char)(code < ' ' || code == 0x7f ? '?' : code);
    }
    in->at++;
    return PRIMUSCOMM_OK;
}

static primuscomm_status read_number(reader *in, json *value)
{
    char digits[64] = "", *end;
    for (size_t i = 0;
         i < sizeof digits - 1 && in->at < in->end && *in->at && strchr("0123456789+-.eE", *in->at);
         i++)
        digits[i] = *in->at++;
    errno = 0;
    value->number = strtoull(digits, &end, 10);
    value->kind =
        isdigit((unsigned char)*digits) && !*end && !errno ? JSON_WHOLE : JSON_OTHER_NUMBER;
    return strpbrk(digits, "0123456789") ? PRIMUSCOMM_OK : expected(in, value, "a value");
}

static primuscomm_status read_value(reader *in, json *value, int depth);

static primuscomm_status read_members(reader *in, json *value, int depth, const char *close)
{
    if (depth == DEPTH_LIMIT)
        return JSON_FAIL(value, "nested deeper than the limit of %d levels", DEPTH_LIMIT);
    if (accept(in, close))
        return PRIMUSCOMM_OK;
    do {
        if (++in->values > VALUE_LIMIT)
            return JSON_FAIL(value, "more than the limit of %d values", VALUE_LIMIT);
        PUSH(value->members, NULL);
        json **member = &value->members.items[value->members.count - 1];
        ALLOCATE(*member, 1);
        **member = (json){.index = (uint32_t)value->members.count - 1, value};
        if (value->kind == JSON_OBJECT) {
            TRY(accept(in, "\"") ? read_text(in, value, &(*member)->key)
                                 : expected(in, value, "a key in double quotes"));
            TRY(accept(in, ":") ? PRIMUSCOMM_OK : expected(in, *member, "a colon"));
        }
        TRY(read_value(in, *member, depth + 1));
    } while (accept(in, ","));
    return accept(in, close) ? PRIMUSCOMM_OK
                             : expected(in, value, *close == ']' ? "a comma or ]" : "a comma or }");
}

static primuscomm_status read_value(reader *in, json *value, int depth)
{
    if (accept(in, "{"))
        return value->kind = JSON_OBJECT, read_members(in, value, depth, "}");
    if (accept(in, "["))
        return value->kind = JSON_LIST, read_members(in, value, depth, "]");
    if (accept(in, "\""))
        return value->kind = JSON_TEXT, read_text(in, value, &value->text);
    if ((value->number = accept(in, "true")) || accept(in, "false"))
        return value->kind = JSON_FLAG, PRIMUSCOMM_OK;
    return accept(in, "null") ? PRIMUSCOMM_OK : read_number(in, value);
}

primuscomm_status json_parse(const char *text, size_t bytes, json **root)
{
    reader in = {text, text, text + bytes};
    ALLOCATE(*root, 1);
    if (memchr(text, '\0', MIN(bytes, 4)))
        return JSON_FAIL(*root, "this is UTF-16, or no text; save it as UTF-8");
    accept(&in, "\xef\xbb\xbf");
    TRY(read_value(&in, *root, 0));
    accept(&in, "");
    return in.at == in.end ? PRIMUSCOMM_OK : expected(&in, *root, "nothing more");
}

void json_release(json **root)
{
    if (!*root)
        return;
    EACH (member, (*root)->members)
        json_release(member);
    free((*root)->members.items);
    free((*root)->key);
    free((*root)->text);
    free(*root);
}
