/* Compiled once for each instruction set, as REDUCER. The loops are shaped for the vectorizer. */
#include "reduce.h"

#include "../kernels/arithmetic.h"

#include <string.h>

#ifndef REDUCER
#define REDUCER comm_reduce_portable
#endif

/* The accumulators of one block fit into the L1 cache. */
enum { BLOCK_ELEMENTS = 1024 };

/* An array may be both read and written, but only at the same index. */
#ifdef __clang__
#define LANES(i, count) for (size_t i = 0; (i) < (count); (i)++)
#else
#define LANES(i, count) _Pragma("GCC ivdep") for (size_t i = 0; (i) < (count); (i)++)
#endif
#define INLINE static inline __attribute__((always_inline))

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DEFINE_LOOPS(name, stored, wide, wrapping, widen, narrow)                                  \
    INLINE void two_##name(primuscomm_op op, const stored *a, const stored *b, stored *to,         \
                           stored *also, size_t count)                                             \
    {                                                                                              \
        if (also)                                                                                  \
            LANES (i, count)                                                                       \
                also[i] = to[i] = narrow(fold_##name(op, widen(a[i]), widen(b[i])));               \
        else                                                                                       \
            LANES (i, count)                                                                       \
                to[i] = narrow(fold_##name(op, widen(a[i]), widen(b[i])));                         \
    }                                                                                              \
    INLINE void many_##name(primuscomm_op op, int32_t divisor, const void *const *sources,         \
                            int source_count, stored *to, stored *also, size_t count)              \
    {                                                                                              \
        if (source_count == 2 && op == PRIMUSCOMM_SUM)                                             \
            return two_##name(op, sources[0], sources[1], to, also, count);                        \
        for (size_t first = 0; first < count; first += BLOCK_ELEMENTS) {                           \
            size_t size = count - first < BLOCK_ELEMENTS ? count - first : BLOCK_ELEMENTS;         \
            wide values[BLOCK_ELEMENTS];                                                           \
            const stored *from = (const stored *)sources[0] + first;                               \
            LANES (i, size)                                                                        \
                values[i] = widen(from[i]);                                                        \
            for (int source = 1; source < source_count; source++) {                                \
                from = (const stored *)sources[source] + first;                                    \
                LANES (i, size)                                                                    \
                    values[i] = fold_##name(op, values[i], widen(from[i]));                        \
            }                                                                                      \
            LANES (i, size)                                                                        \
                to[first + i] =                                                                    \
                    narrow((op == PRIMUSCOMM_AVERAGE ? values[i] / (wide)divisor : values[i]));    \
            if (also)                                                                              \
                memcpy(also + first, to + first, size * sizeof *to);                               \
        }                                                                                          \
    }                                                                                              \
    static void reduce_##name(comm_reduction how, const void *const *sources, int source_count,    \
                              void *to, void *also, size_t count)                                  \
    {                                                                                              \
        switch (how.op) {                                                                          \
            FOR_OP(name, PRIMUSCOMM_SUM)                                                           \
            FOR_OP(name, PRIMUSCOMM_PRODUCT)                                                       \
            FOR_OP(name, PRIMUSCOMM_MIN)                                                           \
            FOR_OP(name, PRIMUSCOMM_MAX)                                                           \
            FOR_OP(name, PRIMUSCOMM_AVERAGE)                                                       \
        }                                                                                          \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
#define FOR_OP(name, op)                                                                           \
    case op:                                                                                       \
        return many_##name(op, how.divisor, sources, source_count, to, also, count);
FOR_EACH_TYPE(DEFINE_LOOPS)

#define TABLE_ENTRY(name, ...) [PRIMUSCOMM_##name] = reduce_##name,

void REDUCER(comm_reduction how, const void *const *sources, int source_count, void *to, void *also,
             size_t count)
{
    static comm_reducer *const by_type[] = {FOR_EACH_TYPE(TABLE_ENTRY)};
    by_type[how.type](how, sources, source_count, to, also, count);
}
