/* What the cmocka tests of libprimuscomm share: macros, and a fixture that opens the CPU. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "../selftest/workload.h"
#include "../src/common.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

#define assert_ok(call) assert_int_equal(call, PRIMUSCOMM_OK)

#define assert_fails(call, status, text)                                                           \
    do {                                                                                           \
        assert_int_equal(call, status);                                                            \
        if (!strstr(primuscomm_last_error(), text))                                                \
            fail_msg("\"%s\" is not in \"%s\"", text, primuscomm_last_error());                    \
    } while (0)

#define assert_array(array, ...)                                                                   \
    do {                                                                                           \
        const __typeof__(*(array)) expected[] = {__VA_ARGS__};                                     \
        assert_int_equal(sizeof(array), sizeof expected);                                          \
        assert_memory_equal(array, expected, sizeof expected);                                     \
    } while (0)

static inline void assert_same_arrays(const workload *work, const workload *reference)
{
    const char *difference = workload_difference(work, reference);
    if (difference)
        fail_msg("%s differs with %d tokens, hidden %d", difference, work->shape.tokens,
                 work->shape.hidden);
}

static primuscomm_device *cpu;

static inline int open_cpu(__attribute__((unused)) void **state)
{
    return primuscomm_device_open(PRIMUSCOMM_CPU, 0, &cpu);
}

static inline int close_cpu(__attribute__((unused)) void **state)
{
    primuscomm_device_close(cpu);
    return 0;
}
