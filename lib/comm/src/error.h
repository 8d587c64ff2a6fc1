#pragma once

#include "../include/primuscomm.h"

enum { ERROR_CAPACITY = 1024 };

/* Sets this thread's last error, which may itself be one of the arguments. */
__attribute__((format(printf, 1, 2))) void comm_set_error(const char *format, ...);

#define FAIL(status, ...) (comm_set_error(__VA_ARGS__), (status))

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
