#include "cast.h"

#include "workload.h"

#include <string.h>

enum { VALUES = 1 << 16, FP8_GROUP = 128 };

typedef struct {
    primuscomm_bf16 tokens[VALUES];
    uint8_t values[VALUES];
    float scales[2 * VALUES / FP8_GROUP];
} cast_arrays;

static void cast_on(primuscomm_device *device, const primuscomm_fp8_shape *shape, cast_arrays *host)
{
    memset(host, 0xa5, sizeof *host);
    /* An odd step meets every value. This one spreads a group past the whole range of FP8. */
    for (size_t i = 0; i < VALUES; i++)
        host->tokens[i] = (primuscomm_bf16)(i * 21);
    cast_arrays *there;
    must(primuscomm_alloc(device, sizeof *there, (void **)&there));
    must(primuscomm_copy(device, there, host, sizeof *host, NULL));
    must(primuscomm_ep_cast_fp8(device, shape, there->tokens, there->values, there->scales, NULL));
    must(primuscomm_copy(device, host, there, sizeof *host, NULL));
    must(primuscomm_synchronize(device, NULL));
    must(primuscomm_free(device, there));
}

bool cast_matches(primuscomm_device *gpu, primuscomm_device *cpu)
{
    static const primuscomm_fp8_shape shapes[] = {
        {64, 1024, PRIMUSCOMM_E4M3FN, false},   {64, 1024, PRIMUSCOMM_E4M3FN, true},
        {64, 1024, PRIMUSCOMM_E4M3FNUZ, false}, {64, 1024, PRIMUSCOMM_E4M3FNUZ, true},
        {248, 264, PRIMUSCOMM_E4M3FN, false},   {65, 1001, PRIMUSCOMM_E4M3FN, false},
    };
    static cast_arrays got, wanted;
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        cast_on(gpu, &shapes[i], &got);
        cast_on(cpu, &shapes[i], &wanted);
        if (memcmp((const char *)&got, (const char *)&wanted, sizeof got) != 0)
            return false;
    }
    return true;
}
