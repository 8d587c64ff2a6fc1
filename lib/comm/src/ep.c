/* The expert-parallel steps within one rank: check the shapes, then run the reference or launch the
 * kernels. */
#include "device.h"
#include "error.h"
#include "reference.h"

enum { MAX_EXPERTS = 1 << 20 };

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

static primuscomm_status move_rows(primuscomm_device *device, comm_kernel kernel,
                                   row_arguments args, primuscomm_stream stream)
{
    if (!args.table.tokens || !args.row_bytes)
        return PRIMUSCOMM_OK;
    if (!device->gpu)
        return (kernel == KERNEL_primuscomm_scatter_rows ? comm_reference_scatter
                                                         : comm_reference_gather)(&args);
    uintptr_t bits = (uintptr_t)args.tokens | (uintptr_t)args.packed | (uintptr_t)args.row_bytes |
                     (uintptr_t)args.sum.biases[0] | (uintptr_t)args.sum.biases[1];
    args.aligned = bits % 16 == 0 && (args.table.aligned || !args.table.first_rows);
    args.blocks = comm_gpu_blocks(args.table.tokens, 1);
    return comm_gpu_launch(device->gpu, kernel, args.blocks, &args, stream);
}

static row_arguments over_packed(const primuscomm_row_map *map, const primuscomm_bf16 *tokens,
                                 const primuscomm_bf16 *packed, const float *weights)
{
    return (row_arguments){
        .table = {.slots = map->rows, .tokens = map->tokens, .fanout = map->fanout},
        .sum = {PRIMUSCOMM_BFLOAT16, map->hidden, weights},
        .packed = (char *)packed,
        .tokens = (char *)tokens,
        .row_bytes = map->hidden * (int64_t)sizeof *tokens,
        .packed_rows = map->packed_rows};
}

primuscomm_status primuscomm_ep_permute_bf16(primuscomm_device *device,
                                             const primuscomm_row_map *map,
                                             const primuscomm_bf16 *tokens, primuscomm_bf16 *packed,
                                             primuscomm_stream stream)
{
    TRY(check_map(device, map, tokens, packed));
    return move_rows(device, KERNEL_primuscomm_scatter_rows, over_packed(map, tokens, packed, NULL),
                     stream);
}

primuscomm_status primuscomm_ep_combine_bf16(primuscomm_device *device,
                                             const primuscomm_row_map *map,
                                             const primuscomm_bf16 *packed, const float *weights,
                                             primuscomm_bf16 *tokens, primuscomm_stream stream)
{
    TRY(check_map(device, map, tokens, packed));
    return move_rows(device, KERNEL_primuscomm_gather_rows,
                     over_packed(map, tokens, packed, weights), stream);
}

static primuscomm_status over_table(const primuscomm_device *device,
                                    const primuscomm_row_table *table, const void *tokens,
                                    size_t row_bytes, row_arguments *args)
{
    REQUIRE(device && table && table->first_rows, "the device, the table or its rows is NULL");
    REQUIRE(table->tokens >= 0 && table->fanout >= 0 && row_bytes <= INT32_MAX,
            "%d tokens of %zu bytes with %d copies are no shape", table->tokens, row_bytes,
            table->fanout);
    REQUIRE(!table->tokens || !row_bytes || (tokens && (table->slots || !table->fanout)),
            "the tokens or the slots are NULL");
    *args = (row_arguments){*table, .tokens = (char *)tokens, .row_bytes = (int64_t)row_bytes};
    return PRIMUSCOMM_OK;
}

primuscomm_status primuscomm_ep_scatter(primuscomm_device *device,
                                        const primuscomm_row_table *table, const void *tokens,
                                        size_t row_bytes, primuscomm_stream stream)
{
    row_arguments args;
    TRY(over_table(device, table, tokens, row_bytes, &args));
    return move_rows(device, KERNEL_primuscomm_scatter_rows, args, stream);
}

primuscomm_status primuscomm_ep_gather(primuscomm_device *device, const primuscomm_row_table *table,
                                       const primuscomm_row_sum *sum, void *tokens,
                                       primuscomm_stream stream)
{
    REQUIRE(sum && (sum->type == PRIMUSCOMM_BFLOAT16 || sum->type == PRIMUSCOMM_FLOAT32),
            "rows are summed as bf16 or fp32");
    row_arguments args;
    TRY(over_table(device, table, tokens, sum->hidden * primuscomm_type_size(sum->type), &args));
    args.sum = *sum;
    return move_rows(device, KERNEL_primuscomm_gather_rows, args, stream);
}

primuscomm_status primuscomm_ep_cast_fp8(primuscomm_device *device,
                                         const primuscomm_fp8_shape *shape,
                                         const primuscomm_bf16 *tokens, uint8_t *values,
                                         float *scales, primuscomm_stream stream)
{
    REQUIRE(device && shape, "the device or the shape is NULL");
    REQUIRE(shape->tokens >= 0 && shape->hidden >= 0,
            "tokens (%d) and hidden (%d) must not be negative", shape->tokens, shape->hidden);
    REQUIRE((unsigned)shape->format <= PRIMUSCOMM_E4M3FNUZ, "unknown FP8 format %d",
            (int)shape->format);
    int64_t groups = ROUND_UP((int64_t)shape->hidden, FP8_GROUP) / FP8_GROUP * shape->tokens;
    if (!groups)
        return PRIMUSCOMM_OK;
    REQUIRE(tokens && values && scales, "the tokens, the values or the scales are NULL");
    fp8_arguments args = {*shape,
                          tokens,
                          values,
                          scales,
                          shape->hidden,
                          groups / shape->tokens,
                          comm_gpu_blocks(groups, FP8_GROUPS_PER_BLOCK)};
    if (device->gpu)
        return comm_gpu_launch(device->gpu, KERNEL_primuscomm_cast_fp8, args.blocks, &args, stream);
    comm_reference_cast_fp8(&args);
    return PRIMUSCOMM_OK;
}
