#include "ranks.h"

static size_t largest;

/* Sums of these round, so a result is right only if it was folded in the order of ranks. */
static float value_of(int32_t rank, size_t index)
{
    return (float)(random_bits(rank, index) % 2000003) / 977.0F - 1000;
}

static float *input_of(const member *self, size_t count)
{
    float *values = zeros(count * sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = value_of(self->rank, i);
    return on_device(self, values, count * sizeof *values);
}

static void expect_sums(const member *self, const float *result, size_t first, size_t count)
{
    result = on_host(self, result, count * sizeof *result);
    for (size_t i = 0; i < count; i++) {
        float sum = value_of(0, first + i);
        for (int32_t rank = 1; rank < self->size; rank++)
            sum += value_of(rank, first + i);
        EXPECT(result[i] == sum);
    }
}

static void expect_values(const member *self, const float *result, int32_t rank, size_t first,
                          size_t count)
{
    result = on_host(self, result, count * sizeof *result);
    for (size_t i = 0; i < count; i++)
        EXPECT(result[i] == value_of(rank, first + i));
}

static float *output_for(const member *self, float *input, size_t count, bool in_place)
{
    return in_place ? input : on_device(self, NULL, count * sizeof *input);
}

static void check_reductions(const member *self, size_t count, bool in_place)
{
    float *from = input_of(self, count), *to = output_for(self, from, count, in_place);
    EXPECT_OK(primuscomm_allreduce(self->group, from, to, count, PRIMUSCOMM_FLOAT32, PRIMUSCOMM_SUM,
                                   &self->queue));
    expect_sums(self, to, 0, count);

    int32_t root = (int32_t)(count % self->size);
    from = input_of(self, count);
    to = self->rank == root ? output_for(self, from, count, in_place) : NULL;
    EXPECT_OK(primuscomm_reduce(self->group, from, to, count, PRIMUSCOMM_FLOAT32, PRIMUSCOMM_SUM,
                                root, &self->queue));
    if (to)
        expect_sums(self, to, 0, count);

    size_t part = count / self->size;
    from = input_of(self, count);
    to = output_for(self, from + self->rank * part, part, in_place);
    EXPECT_OK(primuscomm_reduce_scatter(self->group, from, to, part, PRIMUSCOMM_FLOAT32,
                                        PRIMUSCOMM_SUM, &self->queue));
    expect_sums(self, to, self->rank * part, part);
}

static void check_moves(const member *self, size_t count, bool in_place)
{
    int32_t root = (int32_t)(count % self->size);
    size_t part = count / self->size;
    float *from = input_of(self, count), *to = output_for(self, from, count, in_place);
    EXPECT_OK(primuscomm_broadcast(self->group, from, to, count * sizeof *to, root, &self->queue));
    expect_values(self, to, root, 0, count);

    from = input_of(self, count);
    to = output_for(self, from, count, in_place);
    EXPECT_OK(primuscomm_allgather(self->group, from + self->rank * part, to, part * sizeof *to,
                                   &self->queue));
    for (int32_t rank = 0; rank < self->size; rank++)
        expect_values(self, to + rank * part, rank, rank * part, part);

    from = input_of(self, count);
    to = output_for(self, from, count, in_place);
    EXPECT_OK(primuscomm_alltoall(self->group, from, to, part * sizeof *to, &self->queue));
    for (int32_t rank = 0; rank < self->size; rank++)
        expect_values(self, to + rank * part, rank, self->rank * part, part);
}

static size_t uneven_count(int32_t from, int32_t to)
{
    return random_bits(from, to) % 3 * 1001;
}

static void check_uneven(const member *self)
{
    size_t sent[self->size], received[self->size], room = 2002 * (size_t)self->size;
    for (int32_t rank = 0; rank < self->size; rank++) {
        sent[rank] = uneven_count(self->rank, rank) * sizeof(float);
        received[rank] = uneven_count(rank, self->rank) * sizeof(float);
    }
    float *to = output_for(self, NULL, room, false);
    EXPECT_OK(
        primuscomm_alltoallv(self->group, input_of(self, room), sent, to, received, &self->queue));
    for (int32_t rank = 0; rank < self->size; to += uneven_count(rank++, self->rank)) {
        size_t first = 0;
        for (int32_t earlier = 0; earlier < self->rank; earlier++)
            first += uneven_count(rank, earlier);
        expect_values(self, to, rank, first, uneven_count(rank, self->rank));
    }
}

static void check_order_of_messages(const member *self)
{
    int32_t next = (self->rank + 1) % self->size,
            before = (self->rank + self->size - 1) % self->size;
    float *from = input_of(self, largest + 1), *to = output_for(self, NULL, largest + 1, false);
    primuscomm_transfer all[] = {{from, largest * sizeof *to, next, true},
                                 {from + largest, sizeof *to, next, true},
                                 {to, largest * sizeof *to, before, false},
                                 {to + largest, sizeof *to, before, false}};
    EXPECT_OK(primuscomm_exchange(self->group, all, COUNT(all), &self->queue));
    expect_values(self, to, before, 0, largest + 1);
}

static void check_everything(member *self)
{
    const size_t counts[] = {0, 1, 12, 13, 512, 513, 9001, largest};
    for (size_t i = 0; i < COUNT(counts) && counts[i] <= largest; i++)
        for (int in_place = 0; in_place < 2; in_place++) {
            check_reductions(self, counts[i], in_place);
            check_moves(self, counts[i], in_place);
            EXPECT_OK(primuscomm_barrier(self->group));
        }
    check_uneven(self);
    check_order_of_messages(self);
}

static void check_on(cluster shape, size_t count)
{
    largest = count;
    run_ranks(shape, check_everything);
}

TEST(one_host)
{
    check_on((cluster){1}, 9001);
    check_on((cluster){2}, 2200003);
    check_on((cluster){3}, 300007);
    check_on((cluster){7}, 150001);
    check_on((cluster){24}, 20011);
}

TEST(several_hosts)
{
    check_on((cluster){2, 2}, 2200003);
    check_on((cluster){7, 3}, 150001);
}

TEST(gpus_of_one_host)
{
    check_on((cluster){3, 1, true}, 9001);
}

TEST(gpus_of_several_hosts)
{
    check_on((cluster){3, 2, true}, 9001);
    setenv("PRIMUSCOMM_GPU_IPC", "0", true);
    setenv("FAKE_FAILURE", "hipIpcOpenMemHandle 1", true);
    check_on((cluster){2, 1, true}, 513);
    unsetenv("PRIMUSCOMM_GPU_IPC");
    unsetenv("FAKE_FAILURE");
}

static void grow_windows(member *self)
{
    for (size_t count = 1000; count < 5000000; count *= 9)
        check_moves(self, count, true);
}

TEST(a_gpu_window_can_grow)
{
    run_ranks((cluster){2, 1, true}, grow_windows);
}

static void split_by_parity(member *self)
{
    member part = *self;
    EXPECT_OK(primuscomm_split(self->group, self->rank == 4 ? -1 : self->rank % 2, -self->rank,
                               &part.group));
    EXPECT(!part.group == (self->rank == 4));
    if (!part.group)
        return;
    part.rank = primuscomm_rank(part.group);
    part.size = primuscomm_size(part.group);
    EXPECT(part.size == 2 && part.rank == (self->rank < 2));
    check_reductions(&part, 1000, false);
    primuscomm_leave(part.group);
}

TEST(a_split_makes_groups_through_ids)
{
    run_ranks((cluster){5}, split_by_parity);
}

static void arrive_in_turn(member *self)
{
    usleep(50000 * self->rank);
    double times[2] = {comm_now()};
    EXPECT_OK(primuscomm_barrier(self->group));
    times[1] = -comm_now();
    EXPECT_OK(primuscomm_allreduce(self->group, times, times, 2, PRIMUSCOMM_FLOAT64, PRIMUSCOMM_MAX,
                                   NULL));
    EXPECT(times[0] <= -times[1]);
}

TEST(nobody_leaves_a_barrier_before_the_last_has_come)
{
    run_ranks((cluster){5}, arrive_in_turn);
    run_ranks((cluster){5, 2}, arrive_in_turn);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_host),
        cmocka_unit_test(several_hosts),
        cmocka_unit_test(gpus_of_one_host),
        cmocka_unit_test(gpus_of_several_hosts),
        cmocka_unit_test(a_gpu_window_can_grow),
        cmocka_unit_test(a_split_makes_groups_through_ids),
        cmocka_unit_test(nobody_leaves_a_barrier_before_the_last_has_come),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
