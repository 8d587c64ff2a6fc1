#include <primuscomm.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    primuscomm_plan *plan;
    const char *findings;
    if (primuscomm_plan_parse((const char *)data, size, &plan) != PRIMUSCOMM_OK)
        return 0;
    primuscomm_plan_verify(plan, &findings);
    primuscomm_plan_draw(plan, "plan.svg");
    primuscomm_plan_free(plan);
    return 0;
}
