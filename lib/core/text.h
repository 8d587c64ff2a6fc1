/* Strings, string lists and byte buffers. The caller frees a returned `char *`; a returned `const
 * char *` is borrowed. Lists and buffers start zeroed, and are freed by their _release. */
#pragma once

#include "core/error.h"
#include "core/memory.h"

#include <stdarg.h>

char *pb_vformat(const char *format, va_list arguments);
char *pb_format(const char *format, ...) PB_PRINTF(1);
char *pb_copy(const char *text);
char *pb_copy_n(const char *text, size_t length);

/* In a variadic function, declares `name` as the formatted text. */
#define PB_FORMAT_ARGUMENTS(name, format)                                                          \
    va_list arguments_;                                                                            \
    va_start(arguments_, format);                                                                  \
    PB_AUTO_FREE char *(name) = pb_vformat(format, arguments_);                                    \
    va_end(arguments_)

static inline bool pb_equal(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

/* What follows `prefix` in `text`, or NULL if it does not start so. */
const char *pb_after(const char *text, const char *prefix);
bool pb_ends_with(const char *text, const char *suffix);
/* True when `text` is not empty and has no character outside `allowed`. */
bool pb_only(const char *text, const char *allowed);
/* Cuts white space off both ends, in place. */
char *pb_trim(char *text);
const char *pb_skip_bom(const char *text);
/* Quotes `text` as one shell word. */
char *pb_shell_quote(const char *text);
/* An environment variable, with empty taken as unset. */
const char *pb_getenv(const char *name);

typedef struct {
    char text[32];
} pb_time_text;
/* Formats the time as in RFC 3339. */
pb_time_text pb_utc_time(time_t time);

#define PB_DIGITS "0123456789"
#define PB_HEX PB_DIGITS "abcdef"
#define PB_LOWER "abcdefghijklmnopqrstuvwxyz"
#define PB_ALNUM PB_DIGITS PB_LOWER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* Finds the candidate that a mistyped word most likely meant; `best` stays NULL if none is near. */
typedef struct {
    const char *word;
    const char *best;
    size_t distance;
} pb_suggestion;

void pb_suggestion_offer(pb_suggestion *suggestion, const char *candidate);

/* A growable byte buffer. It is NUL-terminated once something has been added. */
typedef struct {
    char *data;
    size_t size, capacity;
} pb_buffer;

void pb_buffer_add(pb_buffer *buffer, const void *data, size_t size);
void pb_buffer_printf(pb_buffer *buffer, const char *format, ...) PB_PRINTF(2);
const char *pb_buffer_text(const pb_buffer *buffer);
char *pb_buffer_take(pb_buffer *buffer);
void pb_buffer_release(pb_buffer *buffer);

/* A list that owns its strings. `items` ends in NULL, so it can be used as argv or envp. */
typedef struct {
    char **items;
    size_t count;
} pb_strings;

void pb_strings_take(pb_strings *list, char *text);
void pb_strings_add(pb_strings *list, const char *text);
void pb_strings_addf(pb_strings *list, const char *format, ...) PB_PRINTF(2);
void pb_strings_extend(pb_strings *list, const char *const *null_terminated);
void pb_strings_remove(pb_strings *list, const char *text);
bool pb_strings_has(const pb_strings *list, const char *text);
void pb_strings_sort(pb_strings *list);
/* Compares runs of digits as numbers, so sm_90 comes before sm_100. */
void pb_strings_sort_versions(pb_strings *list);
char *pb_strings_join(const pb_strings *list, const char *separator);
void pb_strings_release(pb_strings *list);
/* Hands the list to the pool, and returns it. It must not be added to or released. */
pb_strings pb_strings_pooled(pb_pool *pool, pb_strings list);
/* Splits at any of `separators`, dropping empty parts. */
pb_strings pb_split(const char *text, const char *separators);

#define PB_ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})

/* These treat the list as an environment of NAME=VALUE strings. */
const char *pb_env_get(const pb_strings *env, const char *name);
void pb_env_set(pb_strings *env, const char *name, const char *value);
