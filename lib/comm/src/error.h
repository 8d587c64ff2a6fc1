#pragma once

#include "../include/primuscomm.h"
#include "common.h"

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

/* Gives `pointer` that many zeroed elements, or returns. */
#define ALLOCATE(pointer, count)                                                                   \
    do {                                                                                           \
        if (!((pointer) = calloc(MAX((size_t)(count), 1), sizeof *(pointer))))                     \
            return FAIL(PRIMUSCOMM_NO_MEMORY, "no memory for %s", #pointer);                       \
    } while (0)
