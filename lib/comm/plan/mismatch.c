/* Whether a plan can serve a call. */
#include "launch.h"

#include "../src/device.h"

#include <inttypes.h>
#include <stdio.h>

#define BECAUSE(...) (snprintf(text, capacity, __VA_ARGS__), text)

bool plan_is_in_place(const primuscomm_group *group, const primuscomm_request *request)
{
    uintptr_t from = (uintptr_t)request->from, to = (uintptr_t)request->to;
    if (request->collective == PRIMUSCOMM_ALLGATHER)
        return from == to + group->rank * request->input_bytes;
    if (request->collective == PRIMUSCOMM_REDUCE_SCATTER)
        return to == from + group->rank * (request->input_bytes / group->size);
    return from == to;
}

/* Only a port reaches another host, and only the CPU can serve one. */
static const char *reach_across_hosts(const primuscomm_group *group, const primuscomm_plan *plan,
                                      bool on_gpu, char *text, size_t capacity)
{
    for (int32_t rank = 0; rank < group->size; rank++)
        EACH (block, plan->ranks[rank].blocks)
            EACH (one, *block)
                for (int32_t i = 0;
                     (on_gpu || one->step.port < 0) && i < one->step.sources + one->step.targets;
                     i++) {
                    int32_t other = plan->places.items[one->step.first_place + i].rank;
                    if (group->peers[other].host_number == group->peers[rank].host_number)
                        continue;
                    char name[64];
                    plan_name_op(plan, rank, (int32_t)(block - plan->ranks[rank].blocks.items),
                                 one->step.origin, name, sizeof name);
                    return BECAUSE("%s needs the memory of rank %d, which is on another host; only "
                                   "port channels on the CPU reach there",
                                   name, other);
                }
    return NULL;
}

const char *plan_mismatch(const primuscomm_group *group, const primuscomm_plan *plan,
                          const primuscomm_request *request, char *text, size_t capacity)
{
    const primuscomm_plan_facts *facts = &plan->facts;
    bool on_gpu = comm_gpu_of(request->queue);
    uint64_t unit = facts->alignment * facts->input_chunks;
    uint64_t bytes =
        request->input_bytes * (facts->collective == PRIMUSCOMM_ALLGATHER ? group->size : 1);
    if (facts->collective != request->collective)
        return BECAUSE("it is for %s", plan_collective_names[facts->collective]);
    if (facts->ranks != group->size)
        return BECAUSE("it is for %d ranks", facts->ranks);
    if (facts->ranks_per_node && facts->ranks_per_node != primuscomm_ranks_per_node(group))
        return BECAUSE("it is for %d ranks on a node", facts->ranks_per_node);
    if (!facts->in_place == plan_is_in_place(group, request))
        return facts->in_place ? "it works in place" : "it does not work in place";
    if (bytes < facts->min_bytes || bytes > facts->max_bytes)
        return BECAUSE("it is for %" PRIu64 " to %" PRIu64 " bytes", facts->min_bytes,
                       facts->max_bytes);
    if (!bytes || request->input_bytes % unit)
        return BECAUSE("its input must be a multiple of %" PRIu64 " bytes", unit);
    if (facts->alignment % primuscomm_type_size(request->type))
        return "its buffer_alignment would cut an element";
    /* A plan sums in the element type, and divides only at the end. */
    if (request->op == PRIMUSCOMM_AVERAGE && request->type != PRIMUSCOMM_FLOAT32 &&
        request->type != PRIMUSCOMM_FLOAT64 && request->type != PRIMUSCOMM_BFLOAT16)
        return "the sum for an average could overflow this type";
    if (on_gpu && group->without_gpu_ipc)
        return "PRIMUSCOMM_GPU_IPC is 0";
    return group->hosts > 1 ? reach_across_hosts(group, plan, on_gpu, text, capacity) : NULL;
}
