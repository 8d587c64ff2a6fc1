/* The lists that the hook runner and libprimuscomm both read: Slurm's hosts and NCCL's devices. */
#include "testing.h"

#include "comm/src/device_filter.h"
#include "comm/src/slurm_lists.h"

static bool append_host(const char *name, void *text)
{
    pb_buffer_printf(text, "%s ", name);
    return !pb_equal(name, "last2");
}

TEST(a_host_list_expands_in_order_until_the_visitor_stops)
{
    static const char *const cases[][2] = {
        {"", ""},
        {"gpu[08-10,7],login", "gpu08 gpu09 gpu10 gpu7 login "},
        {"r[1-2]n[9-10].ib", "r1n9.ib r1n10.ib r2n9.ib r2n10.ib "},
        {" a,,b\tc[3]\r\n", "a b c3 "},
        {"last[1-999999999],never", "last1 last2 "},
    };
    for (size_t i = 0; i < PB_COUNT(cases); i++) {
        PB_AUTO(pb_buffer) hosts = {0};
        char error[HOSTLIST_ERROR_BYTES];
        assert_true(comm_hostlist_visit(cases[i][0], append_host, &hosts, error));
        assert_string_equal(pb_buffer_text(&hosts), cases[i][1]);
    }
}

TEST(a_malformed_host_list_is_refused_with_its_cause)
{
    char too_long[300] = "";
    memset(too_long, 'n', 256);
    const char *const cases[][2] = {
        {"gpu[1-3", "its brackets do not match"},
        {"gpu1],b", "its brackets do not match"},
        {"gpu[3-1]", "the range that ends at \"]\" is wrong"},
        {"gpu[1;2]", "the range that ends at \";2]\" is wrong"},
        {"gpu[1-]", "a number is missing or too long at \"]\""},
        {"gpu[1234567890]", "a number is missing or too long at \"1234567890]\""},
        {too_long, "a name is longer than 255 characters"},
    };
    for (size_t i = 0; i < PB_COUNT(cases); i++) {
        PB_AUTO(pb_buffer) hosts = {0};
        char error[HOSTLIST_ERROR_BYTES];
        assert_false(comm_hostlist_visit(cases[i][0], append_host, &hosts, error));
        assert_string_equal(error, cases[i][1]);
    }
}

TEST(task_counts_come_with_their_repeats)
{
    PB_AUTO(pb_buffer) text = {0};
    const char *list = "8(x3),4,1(x12)";
    for (long tasks, nodes; comm_task_counts_next(&list, &tasks, &nodes);)
        pb_buffer_printf(&text, "%ld on %ld; ", tasks, nodes);
    assert_string_equal(pb_buffer_text(&text), "8 on 3; 4 on 1; 1 on 12; ");
}

TEST(a_device_filter_selects_by_prefix_name_and_port)
{
    static const struct {
        const char *filter, *name;
        long port;
        bool selected;
    } cases[] = {
        {"mlx5_1", "mlx5_10", 1, true},     {"=mlx5_1", "mlx5_10", 1, false},
        {"^mlx5_1", "mlx5_10", 1, false},   {"^=mlx5_1", "mlx5_10", 1, true},
        {"a,mlx5_0:2", "mlx5_0", 1, false}, {"a,mlx5_0:2", "mlx5_0", 2, true},
        {"eth0:2", "eth0", 0, true},        {",:1", "mlx5_0", 1, false},
        {"^", "mlx5_0", 1, true},
    };
    for (size_t i = 0; i < PB_COUNT(cases); i++)
        assert_int_equal(comm_filter_selects(cases[i].filter, cases[i].name, cases[i].port),
                         cases[i].selected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_host_list_expands_in_order_until_the_visitor_stops),
        cmocka_unit_test(a_malformed_host_list_is_refused_with_its_cause),
        cmocka_unit_test(task_counts_come_with_their_repeats),
        cmocka_unit_test(a_device_filter_selects_by_prefix_name_and_port),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
