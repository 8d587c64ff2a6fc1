/* A caller of the first release's library. It must keep working as it is, so do not edit it. */
#include <primuscomm.h>

#include <stdio.h>
#include <stdlib.h>

enum { RANKS = 2, TOKENS = 3, TOPK = 2, EXPERTS = 4, HIDDEN = 8 };

static void must(primuscomm_status status)
{
    if (status == PRIMUSCOMM_OK)
        return;
    fprintf(stderr, "%s\n", primuscomm_last_error());
    exit(1);
}

/* Each rank that gets a token sends it back, so the sum counts those ranks. */
static void print_round_trip(primuscomm_group *group)
{
    const int64_t choices[TOKENS][TOPK] = {{0, 1}, {1, 2}, {3, -1}};
    int32_t per_rank[RANKS], per_expert[EXPERTS], rank_slots[TOKENS][RANKS];
    int32_t rank_rows[TOKENS][RANKS], expert_slots[TOKENS][TOPK], expert_rows[TOKENS][TOPK];
    uint8_t in_rank[TOKENS][RANKS];
    primuscomm_routing routing = {*choices, TOKENS, TOPK, EXPERTS, RANKS};
    primuscomm_layout layout = {per_rank,   per_expert,    *in_rank,    *rank_slots,
                                *rank_rows, *expert_slots, *expert_rows};
    float tokens[TOKENS][HIDDEN] = {{1}, {2}, {3}}, received[RANKS * TOKENS][HIDDEN];
    primuscomm_device *cpu;
    primuscomm_route *route;
    must(primuscomm_device_open(PRIMUSCOMM_CPU, 0, &cpu));
    must(primuscomm_ep_layout(cpu, &routing, &layout, NULL));
    must(primuscomm_ep_route(group, &routing, &layout, 0, NULL, &route));
    must(primuscomm_ep_dispatch(route, tokens, sizeof *tokens, received, NULL));
    must(primuscomm_ep_combine(route, received, &(primuscomm_row_sum){PRIMUSCOMM_FLOAT32, HIDDEN},
                               tokens, NULL));
    printf("combined %g %g %g\n", *tokens[0], *tokens[1], *tokens[2]);
    primuscomm_ep_route_free(route);
    primuscomm_device_close(cpu);
}

int main(void)
{
    primuscomm_group *group;
    must(primuscomm_join(&(primuscomm_join_options){.timeout = 60}, &group));
    int32_t own = primuscomm_rank(group) + 1, sum, all[RANKS];
    must(primuscomm_allreduce(group, &own, &sum, 1, PRIMUSCOMM_INT32, PRIMUSCOMM_SUM, NULL));
    must(primuscomm_allgather(group, &own, all, sizeof own, NULL));
    printf("sum %d of %d %d\n", sum, all[0], all[1]);
    print_round_trip(group);
    primuscomm_leave(group);
    return 0;
}
