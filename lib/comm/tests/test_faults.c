/*
 * Ranks that die, stall, leave or disagree, and connections from outside the job. The timeout is
 * two minutes unless a test sets it, so a failure that is reported at all was detected, and did not
 * just time out.
 */
#include "../group/rendezvous.h"
#include "ranks.h"

#include <signal.h>
#include <sys/wait.h>

static primuscomm_status sum_of(const member *self, size_t count)
{
    float *data = zeros(count * sizeof *data);
    return primuscomm_allreduce(self->group, data, data, count, PRIMUSCOMM_FLOAT32, PRIMUSCOMM_SUM,
                                NULL);
}

static int victim;

static void lose_a_rank(member *self)
{
    char name[32];
    snprintf(name, sizeof name, "rank %d on node", victim);
    EXPECT_OK(sum_of(self, 1 << 18));
    if (self->rank == victim) {
        /* As a data loader's worker does, the child outlives it. */
        pid_t rank = getpid();
        if (fork() == 0)
            sleep(4), _exit(0);
        kill(rank, SIGKILL);
    }
    EXPECT_FAILS(sum_of(self, 1 << 18), PRIMUSCOMM_PEER_FAILED, name);
    EXPECT_FAILS(primuscomm_barrier(self->group), PRIMUSCOMM_PEER_FAILED, name);
}

TEST(a_dead_rank_fails_all_the_others)
{
    for (int hosts = 1; hosts <= 2; hosts++)
        for (victim = 0; victim < 4; victim += 3)
            run_ranks((cluster){4, hosts}, lose_a_rank);
}

static void stall(member *self)
{
    primuscomm_set_timeout(self->group, 0.3);
    if (self->rank == 0)
        EXPECT_FAILS(sum_of(self, 4), PRIMUSCOMM_TIMED_OUT, "waited 0.3 s for rank 1 on node");
    while (primuscomm_health(self->group) == PRIMUSCOMM_OK)
        usleep(1000);
    EXPECT(strstr(primuscomm_last_error(), "has not made the call"));
}

/* Ranks 0 and 1 wait in a chain that ends at rank 2. */
static void freeze(member *self)
{
    pid_t frozen = getpid();
    EXPECT_OK(primuscomm_broadcast(self->group, &frozen, &frozen, sizeof frozen, 2, NULL));
    if (self->rank == 2)
        raise(SIGSTOP);
    primuscomm_set_timeout(self->group, self->rank ? 100 : 1);
    EXPECT_FAILS(primuscomm_receive(self->group, NULL, 0, self->rank + 1, NULL),
                 PRIMUSCOMM_TIMED_OUT, "because rank 2 on node0 does not answer");
    kill(frozen, SIGKILL);
}

TEST(a_wait_that_runs_out_names_the_end_of_the_chain)
{
    run_ranks((cluster){3}, freeze);
}

TEST(a_wait_has_a_deadline_that_names_the_peer)
{
    run_ranks((cluster){2}, stall);
    run_ranks((cluster){2, 2}, stall);
}

static void leave_early(member *self)
{
    int word = 7;
    if (self->rank == 2) {
        EXPECT_OK(primuscomm_send(self->group, &word, sizeof word, 1, NULL));
        return;
    }
    if (self->rank == 0) {
        usleep(1500000);
        EXPECT_OK(primuscomm_send(self->group, NULL, 0, 1, NULL));
        return;
    }
    EXPECT_OK(primuscomm_receive(self->group, NULL, 0, 0, NULL));
    word = 0;
    EXPECT_OK(primuscomm_receive(self->group, &word, sizeof word, 2, NULL));
    EXPECT(word == 7);
    EXPECT_FAILS(primuscomm_receive(self->group, &word, sizeof word, 2, NULL),
                 PRIMUSCOMM_PEER_FAILED, "rank 2 on node");
}

TEST(a_rank_that_leaves_fails_only_waits_for_itself)
{
    run_ranks((cluster){3}, leave_early);
    run_ranks((cluster){3, 3}, leave_early);
}

static void disagree(member *self)
{
    EXPECT(sum_of(self, 4 + self->rank) != PRIMUSCOMM_OK);
    EXPECT(strstr(primuscomm_last_error(), "makes another call") ||
           strstr(primuscomm_last_error(), "sends more"));
}

TEST(calls_that_differ_are_an_error)
{
    run_ranks((cluster){2}, disagree);
    run_ranks((cluster){2, 2}, disagree);
}

static void pass_nonsense(member *self)
{
    if (self->rank == 1)
        EXPECT_FAILS(primuscomm_send(self->group, "", 1, 9, NULL), PRIMUSCOMM_BAD_ARGUMENT,
                     "no rank 9");
    else
        EXPECT_FAILS(primuscomm_barrier(self->group), PRIMUSCOMM_PEER_FAILED,
                     "a send of rank 1 on node0: there is no rank 9");
}

TEST(one_ranks_bad_call_is_told_to_the_others)
{
    run_ranks((cluster){3}, pass_nonsense);
}

static void miss_rank_two(int rank)
{
    primuscomm_group *group;
    setenv("SLURM_JOB_NODELIST", "rack[1-2]n[08-09]", true);
    if (rank != 2)
        EXPECT_FAILS(primuscomm_join(&(primuscomm_join_options){.timeout = 2}, &group),
                     PRIMUSCOMM_TIMED_OUT,
                     "1 of 3 ranks have not joined within 2 s: rank 2 on rack2n08");
}

TEST(an_absent_rank_is_named_on_every_other)
{
    start_ranks((cluster){3}, miss_rank_two);
}

static uint16_t port;

static int connect_to_port(void)
{
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    for (;; usleep(1000)) {
        int fd = socket(AF_INET, SOCK_STREAM, 0);
        if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
            return fd;
        close(fd);
    }
}

static void connect_as_outsiders(void)
{
    for (int i = 0; i < 300; i++) {
        int fd = connect_to_port();
        uint64_t junk[128];
        for (size_t j = 0; j < COUNT(junk); j++)
            junk[j] = random_bits(i, j);
        if (i % 10 == 0)
            send(fd, junk, i * 3 % sizeof junk, MSG_NOSIGNAL);
    }
    if (fork() == 0) {
        primuscomm_group *group;
        setenv("PRIMUSCOMM_SECRET", "a guess", true);
        EXPECT_FAILS(primuscomm_join(&(primuscomm_join_options){.timeout = 2}, &group),
                     PRIMUSCOMM_TIMED_OUT, "is not this job");
        _exit(0);
    }
    int status;
    EXPECT(wait(&status) > 0 && status == 0);
}

static void join_after_outsiders(int rank)
{
    member self;
    if (rank == 1)
        connect_as_outsiders();
    EXPECT_OK(primuscomm_join(NULL, &self.group));
    EXPECT_OK(sum_of(&self, 100));
    primuscomm_leave(self.group);
}

TEST(outside_connections_neither_join_nor_hold_up_the_job)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    close(fd);
    char text[8];
    snprintf(text, sizeof text, "%d", port = ntohs(address.sin_port));
    setenv("PRIMUSCOMM_PORT", text, true);
    start_ranks((cluster){2}, join_after_outsiders);
    unsetenv("PRIMUSCOMM_PORT");
}

/* The example in the appendix of the SipHash paper. */
TEST(the_keyed_hash_is_siphash)
{
    comm_key key = {{0x0706050403020100, 0x0f0e0d0c0b0a0908}};
    assert_true(comm_keyed_hash(key, "\0\1\2\3\4\5\6\7\10\11\12\13\14\15\16", 15) ==
                0xa129ca6149be45e5);
}

TEST(a_task_finds_its_host_in_slurms_lists)
{
    static const char *const hosts[] = {"a08", "a08", "a09",  "a09",  "a10", "a10",
                                        "a12", "b",   "c1-3", "c1-4", "c2-3"};
    setenv("SLURM_STEP_NODELIST", "a[08-10,12],b,c[1-2]-[3-4]", true);
    setenv("SLURM_STEP_TASKS_PER_NODE", "2(x3),1(x5)", true);
    char name[16];
    for (int32_t task = 0; task < (int32_t)COUNT(hosts); task++) {
        assert_true(comm_slurm_host_of(task, name, sizeof name));
        assert_string_equal(name, hosts[task]);
    }
    assert_false(comm_slurm_host_of(COUNT(hosts), name, sizeof name));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_dead_rank_fails_all_the_others),
        cmocka_unit_test(a_wait_has_a_deadline_that_names_the_peer),
        cmocka_unit_test(a_rank_that_leaves_fails_only_waits_for_itself),
        cmocka_unit_test(a_wait_that_runs_out_names_the_end_of_the_chain),
        cmocka_unit_test(calls_that_differ_are_an_error),
        cmocka_unit_test(one_ranks_bad_call_is_told_to_the_others),
        cmocka_unit_test(an_absent_rank_is_named_on_every_other),
        cmocka_unit_test(outside_connections_neither_join_nor_hold_up_the_job),
        cmocka_unit_test(the_keyed_hash_is_siphash),
        cmocka_unit_test(a_task_finds_its_host_in_slurms_lists),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
