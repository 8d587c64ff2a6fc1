#include "core/text.h"

#include <ctype.h>
#include <time.h>

char *pb_vformat(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        abort();
    return text;
}

char *pb_format(const char *format, ...)
{
    PB_FORMAT_ARGUMENTS(text, format);
    return PB_STEAL(text);
}

char *pb_copy_n(const char *text, size_t length)
{
    return memcpy(pb_alloc(length + 1), text, length);
}

char *pb_copy(const char *text)
{
    return pb_copy_n(text, strlen(text));
}

const char *pb_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool pb_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

bool pb_only(const char *text, const char *allowed)
{
    return *text && !text[strspn(text, allowed)];
}

char *pb_trim(char *text)
{
    char *end = text + strlen(text);
    while (end > text && isspace((unsigned char)end[-1]))
        *--end = '\0';
    return text + strspn(text, " \t\r\n");
}

const char *pb_skip_bom(const char *text)
{
    return pb_after(text, "\xef\xbb\xbf") ?: text;
}

char *pb_shell_quote(const char *text)
{
    /* zsh takes =word for the path of a program. */
    if (*text != '=' && pb_only(text, PB_ALNUM "_-+=/.,:@%"))
        return pb_copy(text);
    pb_buffer quoted = {0};
    pb_buffer_printf(&quoted, "'");
    for (; *text; text++)
        pb_buffer_add(&quoted, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
    pb_buffer_printf(&quoted, "'");
    return quoted.data;
}

const char *pb_getenv(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

enum { LONGEST_SUGGESTION = 64 };

static size_t edit_distance(const char *a, const char *b)
{
    size_t row[LONGEST_SUGGESTION + 1] = {0}, length = strlen(b);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            bool differ = tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]);
            size_t best = PB_MIN(diagonal + differ, PB_MIN(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[length];
}

void pb_suggestion_offer(pb_suggestion *suggestion, const char *candidate)
{
    size_t length = strlen(suggestion->word);
    if (length > LONGEST_SUGGESTION || strlen(candidate) > LONGEST_SUGGESTION)
        return;
    size_t distance = edit_distance(suggestion->word, candidate);
    bool near = distance <= PB_MAX(2, length / 3) && distance < length;
    if (near && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

void pb_buffer_add(pb_buffer *buffer, const void *data, size_t size)
{
    if (!buffer->data || buffer->size + size >= buffer->capacity) {
        buffer->capacity = 2 * (buffer->size + size) + 16;
        buffer->data = pb_resize(buffer->data, buffer->capacity);
    }
    if (size)
        memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
}

void pb_buffer_printf(pb_buffer *buffer, const char *format, ...)
{
    PB_FORMAT_ARGUMENTS(text, format);
    pb_buffer_add(buffer, text, strlen(text));
}

const char *pb_buffer_text(const pb_buffer *buffer)
{
    return buffer->data ?: "";
}

char *pb_buffer_take(pb_buffer *buffer)
{
    char *text = buffer->data ?: pb_copy("");
    *buffer = (pb_buffer){0};
    return text;
}

void pb_buffer_release(pb_buffer *buffer)
{
    free(buffer->data);
    *buffer = (pb_buffer){0};
}

void pb_strings_take(pb_strings *list, char *text)
{
    list->items = pb_list_grow(list->items, list->count + 1, sizeof(char *));
    list->items[list->count++] = text;
    list->items[list->count] = NULL;
}

void pb_strings_add(pb_strings *list, const char *text)
{
    pb_strings_take(list, pb_copy(text));
}

void pb_strings_addf(pb_strings *list, const char *format, ...)
{
    PB_FORMAT_ARGUMENTS(text, format);
    pb_strings_take(list, PB_STEAL(text));
}

void pb_strings_extend(pb_strings *list, const char *const *null_terminated)
{
    for (; null_terminated && *null_terminated; null_terminated++)
        pb_strings_add(list, *null_terminated);
}

void pb_strings_remove(pb_strings *list, const char *text)
{
    size_t kept = 0;
    PB_EACH (item, *list) {
        char *one = PB_STEAL(*item);
        if (pb_equal(one, text))
            free(one);
        else
            list->items[kept++] = one;
    }
    list->count = kept;
}

bool pb_strings_has(const pb_strings *list, const char *text)
{
    PB_EACH (item, *list)
        if (pb_equal(*item, text))
            return true;
    return false;
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void pb_strings_sort(pb_strings *list)
{
    if (list->count)
        qsort(list->items, list->count, sizeof(char *), compare_strings);
}

static int compare_versions(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

void pb_strings_sort_versions(pb_strings *list)
{
    if (list->count)
        qsort(list->items, list->count, sizeof(char *), compare_versions);
}

char *pb_strings_join(const pb_strings *list, const char *separator)
{
    pb_buffer joined = {0};
    PB_EACH (item, *list)
        pb_buffer_printf(&joined, "%s%s", item == list->items ? "" : separator, *item);
    return pb_buffer_take(&joined);
}

pb_strings pb_strings_pooled(pb_pool *pool, pb_strings list)
{
    PB_EACH (text, list)
        pb_pool_own(pool, *text);
    pb_pool_own(pool, list.items);
    return list;
}

void pb_strings_release(pb_strings *list)
{
    PB_EACH (item, *list)
        free(*item);
    free(list->items);
    *list = (pb_strings){0};
}

pb_strings pb_split(const char *text, const char *separators)
{
    pb_strings parts = {0};
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        pb_strings_take(&parts, pb_copy_n(text, length));
        text += length;
    }
    return parts;
}

static char **find_variable(const pb_strings *env, const char *name)
{
    PB_EACH (entry, *env) {
        const char *rest = pb_after(*entry, name);
        if (rest && *rest == '=')
            return entry;
    }
    return NULL;
}

const char *pb_env_get(const pb_strings *env, const char *name)
{
    char **entry = find_variable(env, name);
    return entry ? *entry + strlen(name) + 1 : NULL;
}

void pb_env_set(pb_strings *env, const char *name, const char *value)
{
    char *text = pb_format("%s=%s", name, value);
    char **entry = find_variable(env, name);
    if (entry) {
        free(*entry);
        *entry = text;
    } else {
        pb_strings_take(env, text);
    }
}

pb_time_text pb_utc_time(time_t time)
{
    pb_time_text written;
    strftime(written.text, sizeof written.text, "%FT%TZ", gmtime_r(&time, &(struct tm){0}));
    return written;
}
