/* The CPU backend against cases worked out on paper, and against properties. */
#include "testing.h"

enum { ONE = 0x3f80, TWO = 0x4000, THREE = 0x4040, FOUR = 0x4080, MINUS_ONE = 0xbf80 };
enum { INFINITE = 0x7f80, QUIET_NAN = 0x7fc0, UNTOUCHED = 0x1234 };

TEST(layout_of_a_small_case)
{
    /* Experts 0 and 1 are on rank 0, 2 and 3 on rank 1. The last token repeats an expert. */
    const int64_t chosen[] = {3, 0, /**/ -1, -1, /**/ 1, 0, /**/ 3, 3};
    int32_t per_rank[2], per_expert[4], rank_slots[8], rank_rows[8], slots[8], rows[8];
    uint8_t in_rank[8];
    primuscomm_routing routing = {chosen, .tokens = 4, .topk = 2, .experts = 4, .ranks = 2};
    primuscomm_layout layout = {per_rank, per_expert, in_rank, rank_slots, rank_rows, slots, rows};
    assert_ok(primuscomm_ep_layout(cpu, &routing, &layout, NULL));
    assert_array(per_rank, 2, 2);
    assert_array(per_expert, 2, 1, 0, 3);
    assert_array(in_rank, 1, 1, 0, 0, 1, 0, 0, 1);
    assert_array(rank_slots, 0, 0, -1, -1, 1, -1, -1, 1);
    assert_array(rank_rows, 0, 2, -1, -1, 1, -1, -1, 3);
    assert_array(slots, 0, 0, -1, -1, 0, 1, 1, 2);
    assert_array(rows, 3, 0, -1, -1, 2, 1, 4, 5);
}

TEST(no_tokens_need_no_arrays_and_count_zero)
{
    int32_t per_rank[] = {7}, per_expert[] = {7, 7};
    primuscomm_routing routing = {.topk = 2, .experts = 2, .ranks = 1};
    primuscomm_layout layout = {.tokens_per_rank = per_rank, .tokens_per_expert = per_expert};
    assert_ok(primuscomm_ep_layout(cpu, &routing, &layout, NULL));
    assert_array(per_rank, 0);
    assert_array(per_expert, 0, 0);
    primuscomm_row_map map = {.fanout = 2, .hidden = 8};
    assert_ok(primuscomm_ep_permute_bf16(cpu, &map, NULL, NULL, NULL));
    assert_ok(primuscomm_ep_combine_bf16(cpu, &map, NULL, NULL, NULL, NULL));
}

TEST(permute_writes_only_the_named_rows)
{
    const int32_t rows[] = {3, 0, -1, 1};
    const primuscomm_bf16 tokens[] = {ONE, TWO, THREE, FOUR};
    primuscomm_bf16 packed[8] = {[4] = UNTOUCHED, [5] = UNTOUCHED};
    primuscomm_row_map map = {rows, .tokens = 2, .fanout = 2, .packed_rows = 4, .hidden = 2};
    assert_ok(primuscomm_ep_permute_bf16(cpu, &map, tokens, packed, NULL));
    assert_array(packed, ONE, TWO, THREE, FOUR, UNTOUCHED, UNTOUCHED, ONE, TWO);
}

TEST(combine_weighs_and_skips)
{
    const int32_t rows[] = {0, 1, /**/ -1, 1, /**/ -1, -1};
    const float weights[] = {2, 0.5F, /**/ __builtin_nanf(""), -0.5F, /**/ 1, 1};
    const primuscomm_bf16 packed[] = {ONE, TWO};
    primuscomm_bf16 tokens[] = {UNTOUCHED, UNTOUCHED, UNTOUCHED};
    primuscomm_row_map map = {rows, .tokens = 3, .fanout = 2, .packed_rows = 2, .hidden = 1};
    assert_ok(primuscomm_ep_combine_bf16(cpu, &map, packed, weights, tokens, NULL));
    assert_array(tokens, THREE, MINUS_ONE, 0);
    assert_ok(primuscomm_ep_combine_bf16(cpu, &map, packed, NULL, tokens, NULL));
    assert_array(tokens, THREE, TWO, 0);
}

static primuscomm_bf16 sum_of(primuscomm_bf16 a, primuscomm_bf16 b, primuscomm_bf16 c)
{
    primuscomm_row_map map = {(int32_t[]){0, 1, 2}, 1, 3, 3, 1};
    const primuscomm_bf16 packed[] = {a, b, c};
    primuscomm_bf16 sum;
    assert_ok(primuscomm_ep_combine_bf16(cpu, &map, packed, NULL, &sum, NULL));
    return sum;
}

TEST(combine_rounds_once_to_nearest_even)
{
    enum { HALF_STEP = 0x3b80, TINY = 0x3800, LARGEST = 0x7f7f, SIGN = 0x8000 };
    assert_int_equal(sum_of(ONE, HALF_STEP, 0), ONE);
    assert_int_equal(sum_of(ONE + 1, HALF_STEP, 0), ONE + 2);
    assert_int_equal(sum_of(ONE, HALF_STEP, TINY), ONE + 1);
    assert_int_equal(sum_of(ONE, HALF_STEP, HALF_STEP), ONE + 1);
    assert_int_equal(sum_of(1, 1, 1), 3);
    assert_int_equal(sum_of(LARGEST, LARGEST, 0), INFINITE);
    assert_int_equal(sum_of(INFINITE, INFINITE | SIGN, 0), QUIET_NAN);
    assert_int_equal(sum_of(0xffff, ONE, 0), QUIET_NAN);
}

static int64_t destination_of(const workload *work, workload_mode mode, int64_t at)
{
    return mode == BY_RANK ? at % work->shape.ranks : ((int64_t *)work->arrays[TOPK_IDX])[at];
}

/* Walking the destinations in order, then the tokens, must meet the rows 0, 1, 2 and so on. */
static void assert_stably_sorted(const workload *work, workload_mode mode)
{
    primuscomm_row_map map = workload_map(work, mode);
    const int32_t *slots = work->arrays[mode == BY_RANK ? RANK_SLOTS : EXPERT_SLOTS];
    const int32_t *counts = work->arrays[mode == BY_RANK ? TOKENS_PER_RANK : TOKENS_PER_EXPERT];
    int32_t destinations = mode == BY_RANK ? work->shape.ranks : work->shape.experts;
    int32_t row = 0;
    for (int32_t destination = 0; destination < destinations; destination++) {
        int32_t slot = 0;
        for (int32_t at = 0; at < map.tokens * map.fanout; at++) {
            if (map.rows[at] < 0 || destination_of(work, mode, at) != destination)
                continue;
            assert_int_equal(slots[at], slot++);
            assert_int_equal(map.rows[at], row++);
        }
        assert_int_equal(counts[destination], slot);
    }
}

TEST(seeded_routings_sort_stably_and_round_trip)
{
    for (int seed = 0; seed < 200; seed++) {
        int ranks = 1 + seed % 7;
        workload_shape shape = {seed % 61, seed % 19, seed % 9, ranks * (1 + seed % 5),
                                ranks,     seed};
        workload work = workload_create(cpu, shape);
        for (workload_mode mode = BY_RANK; mode <= BY_EXPERT; mode++) {
            workload_run(&work, mode);
            assert_stably_sorted(&work, mode);
            assert_true(workload_round_trips(&work, mode));
        }
        workload_destroy(&work);
    }
}

TEST(the_checks_notice_one_wrong_bit)
{
    workload_shape shape = {5, 3, 2, 4, 2, 1};
    workload work = workload_create(cpu, shape), reference = workload_create(cpu, shape);
    workload_run(&work, BY_EXPERT);
    workload_run(&reference, BY_EXPERT);
    ((primuscomm_bf16 *)work.arrays[COMBINED])[14] ^= 1;
    assert_false(workload_round_trips(&work, BY_EXPERT));
    assert_string_equal(workload_difference(&work, &reference), "combined");
    workload_destroy(&work);
    workload_destroy(&reference);
}

#define assert_refused(call, text) assert_fails(call, PRIMUSCOMM_BAD_ARGUMENT, text)

TEST(bad_routings_are_refused)
{
    workload work = workload_create(cpu, (workload_shape){2, 1, 1, 4, 2, 1});
    primuscomm_layout layout = workload_layout(&work);
    const struct {
        primuscomm_routing routing;
        const char *message;
    } cases[] = {
        {{(int64_t[]){0, 4}, 2, 1, 4, 2}, "token 1 selects expert 4"},
        {{(int64_t[]){-2, 0}, 2, 1, 4, 2}, "token 0 selects expert -2"},
        {{NULL, 2, 1, 4, 2}, "topk_idx"},
        {{NULL, -1, 1, 4, 2}, "negative"},
        {{NULL, 2, 1, 4, 3}, "multiple of ranks (3)"},
        {{NULL, 2, 1, 4, 0}, "multiple of ranks (0)"},
        {{NULL, 2, 1, INT32_MAX, 1}, "limit"},
        {{NULL, INT32_MAX, 2, 4, 2}, "32 bits"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_refused(primuscomm_ep_layout(cpu, &cases[i].routing, &layout, NULL),
                       cases[i].message);
    workload_destroy(&work);
}

TEST(bad_row_maps_and_devices_are_refused)
{
    primuscomm_bf16 token = ONE, packed = ONE;
    primuscomm_row_map map = {(int32_t[]){1}, 1, 1, 1, 1};
    assert_refused(primuscomm_ep_permute_bf16(cpu, &map, &token, &packed, NULL), "names row 1");
    assert_refused(primuscomm_ep_combine_bf16(cpu, &map, &packed, NULL, &token, NULL), "row 1");
    assert_refused(primuscomm_ep_permute_bf16(cpu, &map, &token, NULL, NULL), "NULL");
    map.hidden = -1;
    assert_refused(primuscomm_ep_permute_bf16(cpu, &map, &token, &packed, NULL), "negative");
    primuscomm_device *device;
    assert_refused(primuscomm_device_open(99, 0, &device), "unknown backend 99");
    assert_null(device);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(layout_of_a_small_case),
        cmocka_unit_test(no_tokens_need_no_arrays_and_count_zero),
        cmocka_unit_test(permute_writes_only_the_named_rows),
        cmocka_unit_test(combine_weighs_and_skips),
        cmocka_unit_test(combine_rounds_once_to_nearest_even),
        cmocka_unit_test(seeded_routings_sort_stably_and_round_trip),
        cmocka_unit_test(the_checks_notice_one_wrong_bit),
        cmocka_unit_test(bad_routings_are_refused),
        cmocka_unit_test(bad_row_maps_and_devices_are_refused),
    };
    return cmocka_run_group_tests(tests, open_cpu, close_cpu);
}
