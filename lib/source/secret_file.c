#include "source/secret_file.h"

#include "core/file.h"
#include "core/json.h"
#include "source/secrets.h"

#include <ctype.h>
#include <fnmatch.h>

/* Shorter texts occur by chance. */
enum { SHORTEST_VALUE = 6, SHORTEST_TOKEN = 16, SHORTEST_BASE64 = 32, SIZE_LIMIT = 1 << 20 };

static void add(pb_secret_values *self, const char *value, bool is_guarded)
{
    if (strlen(value) < SHORTEST_VALUE)
        return;
    pb_strings_add(&self->values, value);
    if (is_guarded)
        pb_strings_add(&self->guarded, value);
}

/* A host, a path or a region has no digit, or has a dot or a slash. A line of a key has slashes. */
static bool is_like_a_token(const char *word)
{
    bool is_mixed = strpbrk(word, PB_LOWER) && strpbrk(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    if (strlen(word) >= SHORTEST_BASE64 && is_mixed && *word != '/' && pb_only(word, PB_ALNUM "+/"))
        return true;
    return strlen(word) >= SHORTEST_TOKEN && strpbrk(word, PB_DIGITS) && !strpbrk(word, "./");
}

/* token_uri and key_file only say where a secret is. */
static bool holds_a_secret(const char *name)
{
    return (pb_is_secret_name(name) || !strcasecmp(name, "pass") || !strcasecmp(name, "pwd")) &&
           fnmatch("*@(ur[il]|file|path|dir|type|method|endpoint|host|name)", name,
                   FNM_EXTMATCH | FNM_CASEFOLD) != 0;
}

static void add_words(pb_secret_values *self, const char *text)
{
    PB_AUTO(pb_strings) words = pb_split(text, " \t\r\n=:@\"',");
    PB_EACH (word, words)
        add(self, *word, is_like_a_token(*word));
    for (const char *at = text; (at = strstr(at, "://"));) {
        at += strlen("://");
        PB_AUTO_FREE char *login = pb_copy_n(at, strcspn(at, "/ \t\r\n"));
        char *end = strrchr(login, '@'), *colon = strchr(login, ':');
        if (end && colon && colon < end) {
            *end = '\0';
            add(self, colon + 1, true);
        }
    }
}

static void add_json(pb_secret_values *self, const char *name, json_t *value)
{
    const char *key;
    json_t *member;
    json_object_foreach (value, key, member)
        add_json(self, key, member);
    PB_JSON_EACH (item, value)
        add_json(self, name, item);
    if (json_is_string(value)) {
        add(self, json_string_value(value), holds_a_secret(name));
        add_words(self, json_string_value(value));
    }
}

/* Returns the part of `text` within its quotes, or before its comment. */
static char *unquote(char *text)
{
    text = pb_trim(text);
    char *end = *text && strchr("\"'", *text) ? strrchr(text + 1, *text) : NULL;
    char *cut = end ?: strstr(text, " #");
    if (cut)
        *cut = '\0';
    return end ? text + 1 : pb_trim(text);
}

/* NAME=VALUE, or NAME: VALUE. The name may hold colons, as in .npmrc. */
static void add_field(pb_secret_values *self, char *line)
{
    char *equals = strchr(line, '='), *colon = strstr(line, ": ");
    char *separator = equals && (!colon || equals < colon) ? equals : colon;
    if (!separator || strchr("#;", *pb_trim(line)))
        return;
    *separator = '\0';
    if (separator[1])
        add(self, unquote(separator + 1), holds_a_secret(unquote(line)));
}

static void add_netrc(pb_secret_values *self, const char *text)
{
    PB_AUTO(pb_strings) words = pb_split(text, " \t\r\n");
    if (!pb_strings_has(&words, "machine") && !pb_strings_has(&words, "default"))
        return;
    for (size_t i = 1; i < words.count; i++)
        if (pb_equal(words.items[i - 1], "password"))
            add(self, unquote(words.items[i]), true);
}

static int compare_lengths(const void *a, const void *b)
{
    return (int)strlen(*(char *const *)b) - (int)strlen(*(char *const *)a);
}

static void put_longest_first(pb_strings *list)
{
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, compare_lengths);
}

void pb_secret_values_add(pb_secret_values *self, const char *text)
{
    text = pb_skip_bom(text);
    PB_AUTO_JSON json_t *json = json_loads(text, 0, NULL);
    PB_AUTO(pb_strings) lines = pb_split(json ? "" : text, "\r\n");
    add_json(self, "", json);
    PB_EACH (line, lines)
        add_field(self, *line);
    add_netrc(self, text);
    add_words(self, text);
    put_longest_first(&self->values);
    put_longest_first(&self->guarded);
}

void pb_secret_values_release(pb_secret_values *self)
{
    pb_strings_release(&self->values);
    pb_strings_release(&self->guarded);
}

int pb_secret_file_read(const char *path, pb_buffer *content)
{
    PB_TRY(pb_file_read(path, SIZE_LIMIT, content));
    while (content->size && isspace((unsigned char)content->data[content->size - 1]))
        content->data[--content->size] = '\0';
    return 0;
}
