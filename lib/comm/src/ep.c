/* The expert-parallel calls: check the shapes, then run the reference or launch the kernels. */
#include "device.h"
#include "error.h"
#include "reference.h"

/* Enough to fill any GPU. HIP refuses a grid of 2^32 threads or more. */
enum { MAX_ROW_BLOCKS = 1 << 16, MAX_EXPERTS = 1 << 20 };

static primuscomm_status check_layout(const primuscomm_routing *routing,
                                      const primuscomm_layout *layout)
{
    REQUIRE(routing->tokens >= 0 && routing->topk >= 0,
            "tokens (%d) and topk (%d) must not be negative", routing->tokens, routing->topk);
    REQUIRE(routing->ranks > 0 && routing->experts > 0 && routing->experts % routing->ranks == 0,
            "experts (%d) must be a positive multiple of ranks (%d)", routing->experts,
            routing->ranks);
    REQUIRE(routing->experts <= MAX_EXPERTS, "%d experts are more than the limit of %d",
            routing->experts, MAX_EXPERTS);
    int64_t choices = (int64_t)routing->tokens * routing->topk;
    REQUIRE(choices <= INT32_MAX, "%d tokens with top-%d give more rows than 32 bits can number",
            routing->tokens, routing->topk);
    REQUIRE(layout->tokens_per_rank && layout->tokens_per_expert,
            "tokens_per_rank or tokens_per_expert is NULL");
    REQUIRE(!routing->tokens ||
                (layout->is_token_in_rank && layout->rank_slots && layout->rank_rows),
            "is_token_in_rank, rank_slots or rank_rows is NULL");
    REQUIRE(!choices || (routing->topk_idx && layout->expert_slots && layout->expert_rows),
            "topk_idx, expert_slots or expert_rows is NULL");
    return PRIMUSCOMM_OK;
}

primuscomm_status primuscomm_ep_layout(primuscomm_device *device, const primuscomm_routing *routing,
                                       const primuscomm_layout *layout, primuscomm_stream stream)
{
    REQUIRE(device && routing && layout, "the device, routing or layout is NULL");
    TRY(check_layout(routing, layout));
    if (!device->gpu)
        return comm_reference_layout(routing, layout);
    layout_arguments args = {*routing, *layout};
    int32_t blocks = routing->ranks + routing->experts;
    TRY(comm_gpu_launch(device->gpu, KERNEL_primuscomm_count_tokens, blocks, &args, stream));
    return comm_gpu_launch(device->gpu, KERNEL_primuscomm_assign_slots, blocks, &args, stream);
}

static bool is_empty(const primuscomm_row_map *map)
{
    return map->tokens == 0 || map->hidden == 0;
}

static primuscomm_status check_map(const primuscomm_device *device, const primuscomm_row_map *map,
                                   const primuscomm_bf16 *tokens, const primuscomm_bf16 *packed)
{
    REQUIRE(device && map, "the device or the row map is NULL");
    REQUIRE(map->tokens >= 0 && map->fanout >= 0 && map->packed_rows >= 0 && map->hidden >= 0,
            "tokens (%d), fanout (%d), packed_rows (%d) and hidden (%d) must not be negative",
            map->tokens, map->fanout, map->packed_rows, map->hidden);
    REQUIRE(is_empty(map) ||
                (tokens && (map->rows || !map->fanout) && (packed || !map->packed_rows)),
            "the tokens, the rows or the packed array is NULL");
    return PRIMUSCOMM_OK;
}

static primuscomm_status launch_over_tokens(comm_gpu *gpu, comm_kernel kernel, row_arguments args,
                                            primuscomm_stream stream)
{
    args.blocks = args.map.tokens < MAX_ROW_BLOCKS ? args.map.tokens : MAX_ROW_BLOCKS;
    return comm_gpu_launch(gpu, kernel, args.blocks, &args, stream);
}

primuscomm_status primuscomm_ep_permute_bf16(primuscomm_device *device,
                                             const primuscomm_row_map *map,
                                             const primuscomm_bf16 *tokens, primuscomm_bf16 *packed,
                                             primuscomm_stream stream)
{
    TRY(check_map(device, map, tokens, packed));
    if (is_empty(map))
        return PRIMUSCOMM_OK;
    if (!device->gpu)
        return comm_reference_permute(map, tokens, packed);
    row_arguments args = {.map = *map, .from = tokens, .to = packed};
    return launch_over_tokens(device->gpu, KERNEL_primuscomm_permute_bf16, args, stream);
}

primuscomm_status primuscomm_ep_combine_bf16(primuscomm_device *device,
                                             const primuscomm_row_map *map,
                                             const primuscomm_bf16 *packed, const float *weights,
                                             primuscomm_bf16 *tokens, primuscomm_stream stream)
{
    TRY(check_map(device, map, tokens, packed));
    if (is_empty(map))
        return PRIMUSCOMM_OK;
    if (!device->gpu)
        return comm_reference_combine(map, packed, weights, tokens);
    row_arguments args = {.map = *map, .from = packed, .to = tokens, .weights = weights};
    return launch_over_tokens(device->gpu, KERNEL_primuscomm_combine_bf16, args, stream);
}
