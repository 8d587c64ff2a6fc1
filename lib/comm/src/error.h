/*
 * Error handling, and lists whose growth can fail.
 *
 * A function that fails returns a status and leaves a message, which is stored per thread. Whoever
 * holds a LIST frees its `items`. PUSH may move them, so it invalidates pointers to them.
 */
#pragma once

#include "../include/primuscomm.h"
#include "settings.h"

enum { ERROR_CAPACITY = 1024 };

#define FAIL(status, ...) (primuscomm_set_error(__VA_ARGS__), (status))

#define TRY(call)                                                                                  \
    do {                                                                                           \
        primuscomm_status try_status = (call);                                                     \
        if (try_status != PRIMUSCOMM_OK)                                                           \
            return try_status;                                                                     \
    } while (0)

#define REQUIRE(condition, ...)                                                                    \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return FAIL(PRIMUSCOMM_BAD_ARGUMENT, __VA_ARGS__);                                     \
    } while (0)

/* Points `pointer` at `count` zeroed elements, or returns from the function with an error. */
#define ALLOCATE(pointer, count)                                                                   \
    do {                                                                                           \
        if (!((pointer) = calloc(MAX((size_t)(count), 1), sizeof *(pointer))))                     \
            return FAIL(PRIMUSCOMM_NO_MEMORY, "no memory for %s", #pointer);                       \
    } while (0)

#define LIST(type)                                                                                 \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }
#define EACH(item, list)                                                                           \
    for (__typeof__(*(list).items) *(item) = (list).items;                                         \
         (item) && (item) < (list).items + (list).count; (item)++)

/* Appends an item to a LIST, or returns from the function with an error. */
#define PUSH(list, ...)                                                                            \
    do {                                                                                           \
        if ((list).count == (list).capacity) {                                                     \
            void *grown_ =                                                                         \
                reallocarray((list).items, 2 * (list).capacity + 4, sizeof *(list).items);         \
            if (!grown_)                                                                           \
                return FAIL(PRIMUSCOMM_NO_MEMORY, "no memory for %s", #list);                      \
            (list).items = grown_;                                                                 \
            (list).capacity = 2 * (list).capacity + 4;                                             \
        }                                                                                          \
        (list).items[(list).count] = __VA_ARGS__;                                                  \
        (list).count++;                                                                            \
    } while (0)
