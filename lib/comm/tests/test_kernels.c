/* The kernels' own source, emulated, against the reference. */
#include "emulator.h"
#include "testing.h"

#include <stdlib.h>

/* Fewer than most cases have tokens, so that blocks must stride. */
enum { ROW_BLOCKS = 3 };

static void emulate_layout(const workload *work, thread_order order)
{
    layout_arguments args = {workload_routing(work), workload_layout(work)};
    int blocks = work->shape.ranks + work->shape.experts;
    emulator_launch(emulator_find("primuscomm_count_tokens"), blocks, BLOCK_THREADS, &args, order);
    emulator_launch(emulator_find("primuscomm_assign_slots"), blocks, BLOCK_THREADS, &args, order);
}

static row_arguments row_arguments_of(const workload *work, workload_mode mode, char *tokens)
{
    primuscomm_row_map map = workload_map(work, mode);
    row_arguments args = {
        {map.rows, .tokens = map.tokens, map.fanout},
        {PRIMUSCOMM_BFLOAT16, map.hidden, mode == BY_EXPERT ? work->arrays[WEIGHTS] : NULL},
        work->arrays[PACKED],
        tokens,
        2 * (int64_t)map.hidden,
        map.packed_rows,
        .blocks = ROW_BLOCKS};
    args.aligned = ((uintptr_t)args.packed | (uintptr_t)tokens | args.row_bytes) % 16 == 0;
    return args;
}

static void emulate_permute(const workload *work, workload_mode mode)
{
    row_arguments args = row_arguments_of(work, mode, work->arrays[TOKENS]);
    emulator_launch(emulator_find("primuscomm_scatter_rows"), ROW_BLOCKS, BLOCK_THREADS, &args,
                    ASCENDING);
}

static void emulate_combine(const workload *work, workload_mode mode)
{
    row_arguments args = row_arguments_of(work, mode, work->arrays[COMBINED]);
    emulator_launch(emulator_find("primuscomm_gather_rows"), ROW_BLOCKS, BLOCK_THREADS, &args,
                    DESCENDING);
}

typedef struct {
    workload emulated, reference;
} pair;

static pair create_pair(workload_shape shape)
{
    return (pair){workload_create(cpu, shape), workload_create(cpu, shape)};
}

static void compare_and_destroy(pair *both)
{
    assert_same_arrays(&both->emulated, &both->reference);
    workload_destroy(&both->emulated);
    workload_destroy(&both->reference);
}

static void check_layout(workload_shape shape, thread_order order)
{
    pair both = create_pair(shape);
    emulate_layout(&both.emulated, order);
    workload_lay_out(&both.reference, BY_RANK);
    compare_and_destroy(&both);
}

TEST(layout_matches_around_the_tile_size_in_both_orders)
{
    const int32_t token_counts[] = {0, 1, 255, 256, 257, 700};
    for (size_t i = 0; i < COUNT(token_counts); i++) {
        workload_shape shape = {token_counts[i], 1, 3, 4, 2, i};
        check_layout(shape, ASCENDING);
        check_layout(shape, DESCENDING);
    }
}

TEST(layout_matches_with_more_experts_than_threads)
{
    check_layout((workload_shape){100, 1, 8, 260, 2, 1}, ASCENDING);
}

static void run_rows(const pair *both, workload_mode mode)
{
    workload_run(&both->reference, mode);
    workload_lay_out(&both->emulated, mode);
    emulate_permute(&both->emulated, mode);
    emulate_combine(&both->emulated, mode);
}

TEST(rows_match_for_any_hidden_size_and_fanout)
{
    const int32_t hidden_sizes[] = {1, 7, 8, 12, 257, 2048, 2056, 7168};
    for (size_t i = 0; i < COUNT(hidden_sizes); i++) {
        for (workload_mode mode = BY_RANK; mode <= BY_EXPERT; mode++) {
            pair both = create_pair((workload_shape){7, hidden_sizes[i], 2 + i, 10, 5, i});
            run_rows(&both, mode);
            compare_and_destroy(&both);
        }
    }
}

/* UBSan or the CPU itself objects if a misaligned array is read 16 bytes at a time. */
TEST(rows_match_when_one_array_is_misaligned)
{
    const workload_array arrays[] = {TOKENS, PACKED, COMBINED};
    for (size_t i = 0; i < COUNT(arrays); i++) {
        pair both = create_pair((workload_shape){5, 16, 2, 4, 2, i});
        void **array = &both.emulated.arrays[arrays[i]];
        size_t bytes = both.emulated.bytes[arrays[i]];
        void *aligned = *array;
        primuscomm_bf16 *room = malloc(bytes + sizeof *room);
        *array = memcpy(room + 1, aligned, bytes);
        run_rows(&both, BY_EXPERT);
        *array = memcpy(aligned, room + 1, bytes);
        free(room);
        compare_and_destroy(&both);
    }
}

/* Distinct rows, from subnormals to NaNs, under inexact weights of both signs. */
static void fill_with_hard_values(const workload *work)
{
    size_t hidden = work->shape.hidden;
    for (size_t i = 0; i < work->bytes[PACKED] / sizeof(primuscomm_bf16); i++)
        ((primuscomm_bf16 *)work->arrays[PACKED])[i] = i % hidden * 16 + i / hidden;
    for (size_t i = 0; i < work->bytes[WEIGHTS] / sizeof(float); i++)
        ((float *)work->arrays[WEIGHTS])[i] = (i % 2 ? -1.0F : 1.0F) / 3;
    workload_lay_out(work, BY_EXPERT);
}

TEST(combine_matches_on_hard_values)
{
    for (int32_t hidden = 4096; hidden <= 4097; hidden++) {
        pair both = create_pair((workload_shape){8, hidden, 6, 4, 2, 1});
        fill_with_hard_values(&both.emulated);
        fill_with_hard_values(&both.reference);
        emulate_combine(&both.emulated, BY_EXPERT);
        workload_combine(&both.reference, BY_EXPERT);
        compare_and_destroy(&both);
    }
}

TEST(indices_out_of_range_select_nothing)
{
    const int64_t bad[] = {4, -2, INT64_MIN, INT64_MAX, (int64_t)1 << 32};
    pair both = create_pair((workload_shape){5, 8, 2, 4, 2, 1});
    for (size_t i = 0; i < COUNT(bad); i++) {
        ((int64_t *)both.emulated.arrays[TOPK_IDX])[2 * i] = bad[i];
        ((int64_t *)both.reference.arrays[TOPK_IDX])[2 * i] = -1;
    }
    emulate_layout(&both.emulated, ASCENDING);
    workload_lay_out(&both.reference, BY_RANK);
    memcpy(both.emulated.arrays[TOPK_IDX], both.reference.arrays[TOPK_IDX],
           both.emulated.bytes[TOPK_IDX]);
    compare_and_destroy(&both);
}

TEST(rows_out_of_range_are_skipped)
{
    pair both = create_pair((workload_shape){5, 8, 2, 4, 2, 1});
    workload_lay_out(&both.emulated, BY_EXPERT);
    workload_lay_out(&both.reference, BY_EXPERT);
    int32_t *rows = both.emulated.arrays[EXPERT_ROWS];
    rows[0] = workload_map(&both.emulated, BY_EXPERT).packed_rows;
    emulate_permute(&both.emulated, BY_EXPERT);
    emulate_combine(&both.emulated, BY_EXPERT);
    rows[0] = ((int32_t *)both.reference.arrays[EXPERT_ROWS])[0] = -1;
    workload_permute(&both.reference, BY_EXPERT);
    workload_combine(&both.reference, BY_EXPERT);
    compare_and_destroy(&both);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(layout_matches_around_the_tile_size_in_both_orders),
        cmocka_unit_test(layout_matches_with_more_experts_than_threads),
        cmocka_unit_test(rows_match_for_any_hidden_size_and_fanout),
        cmocka_unit_test(rows_match_when_one_array_is_misaligned),
        cmocka_unit_test(combine_matches_on_hard_values),
        cmocka_unit_test(indices_out_of_range_select_nothing),
        cmocka_unit_test(rows_out_of_range_are_skipped),
    };
    return cmocka_run_group_tests(tests, open_cpu, close_cpu);
}
