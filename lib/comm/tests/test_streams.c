/* What enqueued calls promise beyond their results: order, limits, and how they fail. */
#include "../selftest/streams.h"
#include "fake_driver.h"
#include "ranks.h"

#include <dlfcn.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>

static primuscomm_status add_up(const member *self, float *data, size_t count,
                                primuscomm_stream stream)
{
    return primuscomm_enqueue_allreduce(self->group, data, data, count, PRIMUSCOMM_FLOAT32,
                                        PRIMUSCOMM_SUM,
                                        &(primuscomm_queue){self->queue.device, stream});
}

static float *connected_one(const member *self)
{
    EXPECT_OK(primuscomm_connect(self->group, &self->queue));
    return on_device(self, (float[]){1, 1}, 2 * sizeof(float));
}

static void hop_between_streams(member *self)
{
    float *data = connected_one(self);
    primuscomm_stream streams[2];
    for (size_t i = 0; i < COUNT(streams); i++)
        EXPECT_OK(streams_create(self->queue.device, &streams[i]));
    for (int i = 0; i < 20; i++)
        EXPECT_OK(add_up(self, data, 1, streams[i % 2]));
    EXPECT_OK(primuscomm_wait(self->group, &(primuscomm_queue){self->queue.device, streams[1]}));
    EXPECT(*data == 1 << 20 && !primuscomm_is_busy(self->group));
}

TEST(calls_keep_their_order_on_any_streams)
{
    run_ranks((cluster){2, 1, true}, hop_between_streams);
}

static void *receive_on(void *context)
{
    member *pair = context;
    float *data = on_device(pair, NULL, sizeof *data);
    EXPECT_OK(primuscomm_receive(pair->group, data, sizeof *data, !pair->rank, &pair->queue));
    EXPECT(*data == 1);
    return NULL;
}

/* Both ranks are in their receive before either sends, all with the default stream. */
static void receive_on_another_thread(member *self)
{
    member pairs[2] = {*self, *self};
    float *data = NULL;
    for (size_t i = 0; i < COUNT(pairs); i++) {
        EXPECT_OK(primuscomm_split(self->group, 0, 0, &pairs[i].group));
        primuscomm_set_timeout(pairs[i].group, 20);
        data = connected_one(&pairs[i]);
    }
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, receive_on, &pairs[self->rank]) == 0);
    usleep(200000);
    EXPECT_OK(
        primuscomm_send(pairs[!self->rank].group, data, sizeof *data, !self->rank, &self->queue));
    pthread_join(thread, NULL);
    for (size_t i = 0; i < COUNT(pairs); i++)
        primuscomm_leave(pairs[i].group);
}

TEST(a_call_that_waits_does_not_hold_up_its_stream)
{
    run_ranks((cluster){2, 1, true}, receive_on_another_thread);
}

static void reduce_every_type(member *self)
{
    enum { BYTES = 1000, OFFSET = 8 };
    uint8_t input[BYTES + OFFSET], expected[BYTES];
    for (size_t i = 0; i < sizeof input; i++)
        input[i] = random_bits(self->rank, i) & (i % 2 ? 0xbf : 0xff);
    char *from = on_device(self, input, sizeof input), *to = on_device(self, NULL, sizeof input);
    for (primuscomm_type type = 0; type <= PRIMUSCOMM_UINT64; type++)
        for (primuscomm_op op = 0; op <= PRIMUSCOMM_AVERAGE; op++) {
            size_t count = BYTES / primuscomm_type_size(type), skip = (size_t)op % 2 * OFFSET;
            EXPECT_OK(
                primuscomm_allreduce(self->group, input + skip, expected, count, type, op, NULL));
            EXPECT_OK(primuscomm_allreduce(self->group, from + skip, to + skip, count, type, op,
                                           &self->queue));
            EXPECT(memcmp(to + skip, expected, BYTES) == 0);
        }
}

TEST(every_type_and_operator_gives_the_cpus_bits)
{
    run_ranks((cluster){5, 1, true}, reduce_every_type);
}

static void exchange_many(member *self)
{
    enum { MESSAGES = 70, LARGE = 600000 };
    primuscomm_set_max_blocks(self->group, 1 + self->rank);
    uint8_t *sent = zeros(LARGE + MESSAGES),
            *to = on_device(self, NULL, 2 * (size_t)(LARGE + MESSAGES));
    for (size_t i = 0; i < LARGE + MESSAGES; i++)
        sent[i] = random_bits(0, i);
    uint8_t *from = on_device(self, sent, LARGE + MESSAGES);
    primuscomm_transfer all[4 * MESSAGES];
    for (int32_t i = 0; i < 4 * MESSAGES; i++) {
        int32_t number = i % MESSAGES, other = i / MESSAGES % 2, sends = i / MESSAGES / 2;
        all[i] = (primuscomm_transfer){
            (sends ? from : to + (size_t)other * (LARGE + MESSAGES)) + number,
            number == MESSAGES - 1 ? LARGE + 1 : 1, (self->rank + 1 + other) % 3, sends};
    }
    EXPECT_OK(primuscomm_exchange(self->group, all, COUNT(all), &self->queue));
    EXPECT(!memcmp(to, sent, LARGE + MESSAGES) &&
           !memcmp(to + LARGE + MESSAGES, sent, LARGE + MESSAGES));
    EXPECT_OK(add_up(self, (float *)to, LARGE / 4, NULL));
    EXPECT_OK(primuscomm_wait(self->group, &self->queue));
    const char *name = getenv("FAKE_HIP_GPUS") ? "libamdhip64.so.7" : "libcuda.so.1";
    const fake_driver_state *driver = dlsym(dlopen(name, RTLD_NOW), "fake_driver");
    EXPECT(driver->largest_grid == 1 + self->rank);
}

TEST(ranks_may_have_other_caps_and_more_transfers_than_a_launch)
{
    run_ranks((cluster){3, 1, true}, exchange_many);
    run_ranks((cluster){3, 2, true}, exchange_many);
}

static void capture_too_early(member *self)
{
    float *data = on_device(self, NULL, sizeof *data);
    EXPECT_OK(streams_create(self->queue.device, &self->queue.stream));
    EXPECT_OK(graph_begin(&self->queue));
    if (self->rank)
        EXPECT_FAILS(add_up(self, data, 1, self->queue.stream), PRIMUSCOMM_BAD_ARGUMENT,
                     "once before the capture");
    else
        EXPECT_FAILS(primuscomm_broadcast(self->group, data, data, 1, 0, &self->queue),
                     PRIMUSCOMM_BAD_ARGUMENT, "cannot be captured");
    /* The fake itself must refuse what a capture cannot hold. */
    EXPECT(primuscomm_alloc(self->queue.device, 1, (void **)&data) &&
           primuscomm_copy(self->queue.device, data, "", 1, self->queue.stream) &&
           primuscomm_synchronize(self->queue.device, NULL));
}

TEST(what_cannot_be_captured_says_so)
{
    run_ranks((cluster){2, 1, true}, capture_too_early);
}

static void differ_in_size(member *self)
{
    float *data = connected_one(self);
    EXPECT_OK(add_up(self, data, 1 + self->rank, NULL));
    EXPECT_FAILS(primuscomm_wait(self->group, &self->queue), PRIMUSCOMM_MISMATCH,
                 self->rank ? "rank 0 on node0 makes another call"
                            : "rank 1 on node0 makes another call");
    EXPECT(add_up(self, data, 1, NULL) != PRIMUSCOMM_OK);
}

static enum { LATE, DIES, LEAVES, ABORTS } fate;

static void wait_in_vain(member *self)
{
    static const char *const causes[] = {"has not made the call", "has died", "has left",
                                         "no more"};
    float *data = connected_one(self);
    primuscomm_set_timeout(self->group, fate == LATE ? 0.5 : 100);
    EXPECT_OK(primuscomm_barrier(self->group));
    if (self->rank == 1 && fate == DIES)
        raise(SIGKILL);
    if (self->rank == 1 && fate == ABORTS)
        primuscomm_abort(self->group, "no more");
    while (self->rank == 1 && fate == LATE && primuscomm_health(self->group) == PRIMUSCOMM_OK)
        usleep(10000);
    if (self->rank == 1)
        return;
    for (int i = 0; i < 3; i++)
        add_up(self, data, 1, NULL);
    EXPECT_FAILS(primuscomm_wait(self->group, &self->queue),
                 fate == LATE ? PRIMUSCOMM_TIMED_OUT : PRIMUSCOMM_PEER_FAILED, causes[fate]);
    EXPECT(strstr(primuscomm_last_error(), "rank 1 on node"));
}

TEST(every_spin_ends_and_names_the_peer)
{
    run_ranks((cluster){2, 1, true}, differ_in_size);
    for (fate = LATE; fate <= ABORTS; fate++)
        run_ranks((cluster){2, 1 + fate % 2, true}, wait_in_vain);
}

enum { SENT_TOKENS = 4 };

/* Sends all tokens to each rank whose bit is set. A rank has room for one sender's tokens. */
static void dispatch_to(const member *self, unsigned targets, size_t row_bytes)
{
    int32_t counts[self->size], slots[SENT_TOKENS * self->size];
    for (int32_t i = 0; i < SENT_TOKENS * self->size; i++) {
        bool is_target = targets >> i % self->size & 1;
        counts[i % self->size] = is_target * SENT_TOKENS;
        slots[i] = is_target ? i / self->size : -1;
    }
    int32_t *words = on_device(self, counts, sizeof counts);
    primuscomm_ep_handle handle = {
        {NULL, SENT_TOKENS, 1, self->size, self->size},
        {words, words, .rank_slots = on_device(self, slots, sizeof slots)},
        .rows = SENT_TOKENS,
        on_device(self, NULL, self->size * sizeof(int64_t)),
        on_device(self, NULL, SENT_TOKENS * sizeof(int32_t)),
        on_device(self, NULL, 4),
        on_device(self, NULL, 4)};
    primuscomm_ep_payload payload = {{{on_device(self, NULL, SENT_TOKENS * row_bytes),
                                       on_device(self, NULL, SENT_TOKENS * row_bytes), row_bytes}}};
    EXPECT_OK(primuscomm_ep_enqueue_dispatch(self->group, &handle, &payload, &self->queue, NULL));
}

static uint64_t bytes_from_tcp(void)
{
    uint64_t total = 0;
    for (int fd = 0; fd < 1024; fd++) {
        struct tcp_info info = {0};
        getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
        total += info.tcpi_bytes_received;
    }
    return total;
}

/* The odd ranks are on the other host. */
static void send_to_a_whole_host(member *self)
{
    enum { ROW_BYTES = 100000 };
    dispatch_to(self, self->rank ? 0 : 052, ROW_BYTES);
    EXPECT_OK(primuscomm_wait(self->group, &self->queue));
    uint64_t bytes = self->rank % 2 * bytes_from_tcp();
    EXPECT_OK(primuscomm_allreduce(self->group, &bytes, &bytes, 1, PRIMUSCOMM_UINT64,
                                   PRIMUSCOMM_SUM, NULL));
    EXPECT(bytes / ROW_BYTES / SENT_TOKENS == 1);
}

TEST(a_token_crosses_the_network_once_for_each_host)
{
    run_ranks((cluster){6, 2, true}, send_to_a_whole_host);
}

static void send_too_many(member *self)
{
    dispatch_to(self, 1, 4);
    if (self->rank == 0)
        EXPECT_FAILS(primuscomm_wait(self->group, &self->queue), PRIMUSCOMM_BAD_ARGUMENT,
                     "raise num_worst_tokens");
}

TEST(more_rows_than_there_is_room_for_fail)
{
    run_ranks((cluster){2, 1, true}, send_too_many);
}

/* Each of two ranks sends one word to the other's expert. */
typedef struct {
    primuscomm_ep_handle handle;
    primuscomm_ep_payload payload;
    int32_t *received;
} word_swap;

static word_swap prepare_swap(const member *self, int32_t word)
{
    int32_t *counts = on_device(self, (int32_t[]){self->rank, !self->rank}, 8),
            *received = on_device(self, NULL, 8);
    return (word_swap){{{on_device(self, &(int64_t){!self->rank}, 8), 1, 1, 2, 2},
                        {counts, counts, .expert_slots = on_device(self, NULL, 4)},
                        1,
                        0,
                        on_device(self, NULL, 16),
                        on_device(self, NULL, 8),
                        on_device(self, NULL, 4),
                        on_device(self, NULL, 4)},
                       {{{on_device(self, &word, 4), received, 4}}},
                       received};
}

static void start_swap(const member *self, const word_swap *swap, const primuscomm_queue *queue,
                       uint64_t *ticket)
{
    EXPECT_OK(
        primuscomm_ep_enqueue_dispatch(self->group, &swap->handle, &swap->payload, queue, ticket));
}

static void *capture_swap(member *self, const word_swap *swap)
{
    void *graph;
    EXPECT_OK(streams_create(self->queue.device, &self->queue.stream));
    start_swap(self, swap, &self->queue, NULL);
    EXPECT_OK(primuscomm_wait(self->group, &self->queue));
    EXPECT_OK(graph_begin(&self->queue));
    start_swap(self, swap, &self->queue, NULL);
    EXPECT_OK(graph_end(&self->queue, &graph));
    return graph;
}

static void overlap_two_batches(member *self)
{
    word_swap first = prepare_swap(self, 7), second = prepare_swap(self, 8);
    primuscomm_queue other = self->queue;
    void *graph = capture_swap(self, &second);
    uint64_t tickets[2];
    usleep(self->rank * 200000);
    start_swap(self, &first, &self->queue, &tickets[0]);
    start_swap(self, &second, &other, &tickets[1]);
    EXPECT_OK(primuscomm_ep_complete(self->group, tickets[0], &self->queue));
    EXPECT_OK(primuscomm_wait(self->group, &self->queue));
    EXPECT(tickets[0] && *first.received == 7);

    EXPECT_OK(primuscomm_barrier(self->group));
    EXPECT_OK(graph_launch(&self->queue, graph));
    EXPECT_FAILS(primuscomm_wait(self->group, &self->queue), PRIMUSCOMM_BAD_ARGUMENT,
                 "complete each ticket");
}

TEST(split_calls_overlap_and_a_graph_between_their_halves_fails)
{
    run_ranks((cluster){2, 1, true}, overlap_two_batches);
    run_ranks((cluster){2, 2, true}, overlap_two_batches);
}

static void leave_after_a_replay(member *self)
{
    word_swap swap = prepare_swap(self, 7);
    void *graph = capture_swap(self, &swap);
    *swap.received = 0;
    usleep(self->rank * 200000);
    EXPECT_OK(graph_launch(&self->queue, graph));
    primuscomm_leave(self->group);
    self->group = NULL;
    EXPECT(*swap.received == 7);
}

TEST(leaving_waits_for_a_graph)
{
    run_ranks((cluster){2, 2, true}, leave_after_a_replay);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_keep_their_order_on_any_streams),
        cmocka_unit_test(a_call_that_waits_does_not_hold_up_its_stream),
        cmocka_unit_test(every_type_and_operator_gives_the_cpus_bits),
        cmocka_unit_test(ranks_may_have_other_caps_and_more_transfers_than_a_launch),
        cmocka_unit_test(what_cannot_be_captured_says_so),
        cmocka_unit_test(every_spin_ends_and_names_the_peer),
        cmocka_unit_test(a_token_crosses_the_network_once_for_each_host),
        cmocka_unit_test(split_calls_overlap_and_a_graph_between_their_halves_fails),
        cmocka_unit_test(leaving_waits_for_a_graph),
        cmocka_unit_test(more_rows_than_there_is_room_for_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
