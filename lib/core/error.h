/* Errors. A function that fails returns -1 and leaves a pending error, of which each thread has
 * one. Callers add context to it on its way up, and it is printed once. A failure with no pending
 * error has been printed already. */
#pragma once

#include <stdbool.h>

#define PB_PRINTF(n) __attribute__((format(printf, n, (n) + 1)))

/* Passes a callee's failure up; cleanup attributes release what the caller holds. */
#define PB_TRY(call)                                                                               \
    do {                                                                                           \
        if ((call) < 0)                                                                            \
            return -1;                                                                             \
    } while (0)

enum { PB_EXIT_FAILED = 1, PB_EXIT_USAGE = 2 };

/* What a caller can tell of a failure without reading its message. */
typedef enum {
    PB_ERROR_FAILED,
    PB_ERROR_USAGE,   /* the call or an input file is wrong; the only kind that exits with 2 */
    PB_ERROR_NO_FILE, /* a system call gave ENOENT */
    PB_ERROR_GONE,    /* a server no longer has what is pinned, or has other bytes */
    PB_ERROR_REFUSED, /* a server understood the request, and rejected it */
    PB_ERROR_OTHER_PLATFORM, /* an image is not for the platform that is wanted */
} pb_error_kind;

typedef struct {
    const char *file;
    int line, column;
} pb_position;

typedef struct pb_error pb_error;

void pb_error_set(pb_error_kind kind, const pb_position *at, int errnum, const char *format, ...)
    PB_PRINTF(4);
void pb_error_prefix(const char *format, ...) PB_PRINTF(1);
void pb_error_append(const char *format, ...) PB_PRINTF(1);

static inline int pb_failure(void)
{
    return -1;
}

/* All of these evaluate to -1. The first four replace the pending error. */
#define pb_fail(...) (pb_error_set(PB_ERROR_FAILED, NULL, 0, __VA_ARGS__), pb_failure())
#define pb_fail_errno(...) (pb_error_set(PB_ERROR_FAILED, NULL, errno, __VA_ARGS__), pb_failure())
#define pb_fail_usage(...) (pb_error_set(PB_ERROR_USAGE, NULL, 0, __VA_ARGS__), pb_failure())
#define pb_fail_at(at, ...) (pb_error_set(PB_ERROR_USAGE, &(at), 0, __VA_ARGS__), pb_failure())
/* Puts "TEXT: " before the message. */
#define pb_context(...) (pb_error_prefix(__VA_ARGS__), pb_failure())
/* Adds an indented line after the message, which usually says how to fix the problem. */
#define pb_hint(...) (pb_error_append(__VA_ARGS__), pb_failure())

/* Adds a line that says where the recipe asks for what failed. */
void pb_error_append_place(pb_position at);
#define pb_hint_place(at) (pb_error_append_place(at), pb_failure())

/* Gives the pending error the position `at`, and makes it a usage error. Returns -1. */
int pb_error_locate(pb_position at);
/* Gives the pending error the position `at`, and keeps its kind. Returns -1. */
int pb_error_place(pb_position at);
/* Names the step that the error belongs to, unless it has a place already. */
int pb_error_attribute(const char *step);

/* Gives the pending error another kind. Returns -1. */
int pb_error_set_kind(pb_error_kind kind);
bool pb_error_is(pb_error_kind kind);

const char *pb_error_message(void);
void pb_error_clear(void);

/* These carry an error between threads. The caller owns what it takes, until it raises that
 * again. */
pb_error *pb_error_take(void);
int pb_error_raise(pb_error *error);

/* Prints and clears the pending error, and returns its exit code. */
int pb_error_report(void);
/* `watcher` sees each error that is printed. `at.file` is NULL if it has no position. */
typedef void pb_error_watcher(const char *place, pb_position at, const char *message);
void pb_error_watch(pb_error_watcher *watcher);
