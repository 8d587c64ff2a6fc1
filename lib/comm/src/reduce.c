#include "reduce.h"

#include "../kernels/arithmetic.h"
#include "error.h"

#include <stdlib.h>
#include <strings.h>

static comm_reducer *reducer = comm_reduce_portable;
static const char *isa = "portable";

/* PRIMUSCOMM_ISA can only lower the choice. */
__attribute__((constructor)) static void choose_instructions(void)
{
    const char *limit = comm_setting(SETTING_ISA) ?: "";
    if (strcasecmp(limit, "portable") == 0)
        return;
#if defined(__aarch64__)
    reducer = comm_reduce_neon;
    isa = "neon";
#elif defined(__x86_64__)
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2"))
        return;
    bool widest = strcasecmp(limit, "avx2") != 0 && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    reducer = widest ? comm_reduce_avx512 : comm_reduce_avx2;
    isa = widest ? "avx512" : "avx2";
#endif
}

const char *primuscomm_cpu_isa(void)
{
    return isa;
}

void comm_reduce(comm_reduction how, const void *const *sources, int source_count, void *to,
                 void *also, size_t count)
{
    reducer(how, sources, source_count, to, also, count);
}

#define SIZE_ENTRY(name, stored, ...) [PRIMUSCOMM_##name] = sizeof(stored),

size_t primuscomm_type_size(primuscomm_type type)
{
    static const uint8_t sizes[] = {FOR_EACH_TYPE(SIZE_ENTRY)};
    return (size_t)type < sizeof sizes ? sizes[type] : 0;
}

primuscomm_status comm_check_reduction(primuscomm_type type, primuscomm_op op)
{
    REQUIRE(primuscomm_type_size(type), "unknown type %d", (int)type);
    REQUIRE((unsigned)op <= PRIMUSCOMM_AVERAGE, "unknown reduction %d", (int)op);
    return PRIMUSCOMM_OK;
}
