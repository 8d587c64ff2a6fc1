#pragma once

#include "core/tree.h"

#include <setjmp.h>
#include <stddef.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state)
/* Each test runs in an empty folder of its own. */
#define IN_FOLDER(name) cmocka_unit_test_setup_teardown(name, enter_folder, leave_folder)

#define assert_ok(call)                                                                            \
    do {                                                                                           \
        if ((call) < 0) {                                                                          \
            fail_msg("%s", pb_error_message());                                                    \
            abort(); /* not reached, which cmocka does not tell the analyzer */                    \
        }                                                                                          \
    } while (0)

#define assert_fails(call, text)                                                                   \
    do {                                                                                           \
        assert_int_equal(call, -1);                                                                \
        if (!strstr(pb_error_message(), text))                                                     \
            fail_msg("\"%s\" is not in \"%s\"", text, pb_error_message());                         \
        pb_error_clear();                                                                          \
    } while (0)

/* Frees `actual`, which may be NULL. */
#define assert_made(actual, expected)                                                              \
    do {                                                                                           \
        PB_AUTO_FREE char *made_ = (actual);                                                       \
        assert_string_equal(made_ ?: "(null)", expected);                                          \
    } while (0)

static inline int enter_folder(void **state)
{
    pb_scratch *scratch = *state = pb_alloc(sizeof *scratch);
    return pb_scratch_make(scratch, "/var/tmp") < 0 ? -1 : chdir(scratch->path);
}

static inline int leave_folder(void **state)
{
    pb_scratch_release(*state);
    free(*state);
    return 0;
}

/* xorshift, so that a seed gives the same cases under any C library. */
static inline uint32_t next_random(uint64_t *seed)
{
    *seed ^= *seed << 13;
    *seed ^= *seed >> 7;
    *seed ^= *seed << 17;
    return *seed >> 32;
}
