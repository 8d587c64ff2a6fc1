/* The schedule and the diagnosis of `comm check`, on modelled clusters of up to 4,096 hosts. */
#include "../check/check.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/*
 * A healthy pair moves 128 MB at 400 Gb/s, and its hosts fill and compare those at 5 GB/s each.
 * Rank 0 spends 20 us on each command and its reply. A slow pair's two messages take 20 ms or more.
 */
#define HEALTHY_GBPS 400.0
#define PAIR_SECONDS 0.055
#define ORDER_SECONDS 20e-6
#define SLOW_PAIR_SECONDS 0.2
#define DEAD_PAIR_SECONDS 3.0

enum { ANY = -1 };

typedef struct {
    int32_t rail, from, to;
    double share; /* of the healthy speed */
} fault;

typedef struct {
    int32_t hosts, rails;
    long peers;
    fault faults[8];
    unsigned seed;
    double seconds;
    tool_options options;
    check_run run;
} model;

static double chance(model *self)
{
    return rand_r(&self->seed) / (double)RAND_MAX;
}

static bool matches(int32_t wanted, int32_t value)
{
    return wanted == ANY || wanted == value;
}

static void measure(check_run *run, check_pair *const *round, size_t count)
{
    model *self = run->context;
    bool busy[MAX_RANKS] = {false};
    double longest = PAIR_SECONDS;
    for (size_t i = 0; i < count; i++) {
        int32_t from = round[i]->ranks[SENDS], to = round[i]->ranks[RECEIVES];
        assert_false(busy[from] || busy[to] || from == to);
        busy[from] = busy[to] = true;
        /* One measurement in 200 meets another job's traffic. */
        double share = chance(self) < 0.005 ? 0.3 : 0.85 + 0.15 * chance(self);
        for (const fault *one = self->faults; one->from != one->to || one->from == ANY; one++)
            if (matches(one->rail, round[i]->rail) && matches(one->from, from) &&
                matches(one->to, to))
                share *= one->share;
        longest = MAX(longest, share > 0.5 ? 0
                               : share > 0 ? SLOW_PAIR_SECONDS
                                           : DEAD_PAIR_SECONDS * (round[i]->tries ? 3 : 1));
        check_record(round[i], (float)(share * HEALTHY_GBPS), false);
    }
    self->seconds += longest + 2 * (double)count * ORDER_SECONDS;
}

static void run_check(model *self)
{
    static comm_peer_info peer_info[MAX_RANKS];
    static comm_peer peers[MAX_RANKS];
    for (int32_t rank = 0; rank < self->hosts; rank++) {
        snprintf(peer_info[rank].host_name, sizeof peer_info->host_name, "n%d", rank);
        peer_info[rank].launch_rank = peers[rank].host_number = rank;
    }
    self->options = (tool_options){.peers = self->peers, .slow_below = 0.5};
    check_run *run = &self->run;
    *run = (check_run){&self->options, self->hosts,        .peer_info = peer_info,
                       peers,          .measure = measure, self};
    assert_int_equal(check_run_begin(run), PRIMUSCOMM_OK);
    for (check_member *member = run->members; member < run->members + self->hosts; member++)
        for (; member->device_count < self->rails; member->device_count++)
            snprintf(member->devices[member->device_count], DEVICE_BYTES, "r%d",
                     member->device_count);
    assert_int_equal(check_match_rails(run) ?: check_measure_network(run), PRIMUSCOMM_OK);
    check_diagnose_network(run);
}

static void expect(const char *title, model self, const char *suspects)
{
    run_check(&self);
    char found[1024] = "";
    EACH (one, self.run.suspects)
        snprintf(found + strlen(found), sizeof found - strlen(found), "%s %s %s%s%s; ", one->kind,
                 one->host, one->device, one->peer >= 0 ? " " : "", one->peer_host);
    if (title)
        printf("%d hosts with %d rails, %s: %d rounds, %.0f s\n", self.hosts, self.rails, title,
               self.run.rounds, self.seconds);
    check_run_free(&self.run);
    assert_string_equal(found, suspects);
}

static void
each_rail_of_each_host_is_measured_with_four_peers_in_a_bounded_number_of_rounds(void **unused)
{
    static const int32_t sizes[] = {33, 34, 35, 36, 37, 63, 64, 100, 511, 1024, 4095, 4096};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        model self = {sizes[i], 8, .seed = i};
        run_check(&self);
        /* Packing takes at most 15 rounds a rail, and retests of the noise a few more. */
        assert_in_range(self.run.rounds, 8 * 8, 8 * 15 + 12);
        assert_int_equal(self.run.suspects.count, 0);
        for (int32_t end = 0; end < 8 * self.hosts * 2; end++) {
            int side = end % 2;
            int32_t count = 0;
            EACH_PAIR_OF (pair, &self.run, end / 2 % 8, end / 16, side) {
                count += pair->tries > 0;
                for (const check_pair *other = pair;
                     (other = check_pair_at(&self.run, other->next[side]));)
                    assert_int_not_equal(other->ranks[!side], pair->ranks[!side]);
            }
            assert_true(count >= 4);
        }
        check_run_free(&self.run);
    }
}

static void up_to_32_hosts_all_pairs_are_measured(void **unused)
{
    for (int32_t hosts = 2; hosts <= 32; hosts++) {
        model self = {hosts, 1, .seed = hosts};
        run_check(&self);
        assert_int_equal(self.run.pairs.count, hosts * (hosts - 1));
        assert_int_equal(self.run.suspects.count, 0);
        check_run_free(&self.run);
    }
}

static void faults_among_4096_hosts_are_named(void **unused)
{
    expect("healthy", (model){4096, 8}, "");
    expect("a slow rail", (model){4096, 8, .faults = {{3, 77, ANY, 0.05}, {3, ANY, 77, 0.05}}},
           "receiver n77 r3; sender n77 r3; ");
    expect("one direction", (model){4096, 8, .faults = {{5, ANY, 4095, 0.3}}},
           "receiver n4095 r5; ");
    expect("a link", (model){4096, 8, .faults = {{0, 2000, 2001, 0.05}}}, "link n2000 r0 n2001; ");
    expect("a dead port", (model){4096, 8, .faults = {{7, 9, ANY, 0}, {7, ANY, 9, 0}}},
           "receiver n9 r7; sender n9 r7; ");
    expect("two bad hosts", (model){4096, 8, .faults = {{1, 10, ANY, 0.05}, {1, 12, ANY, 0.05}}},
           "sender n10 r1; sender n12 r1; ");
    expect("a slow switch", (model){4096, 8, .faults = {{2, ANY, ANY, 0.1}}}, "rail  r2; ");
    expect("a dead switch", (model){4096, 8, .faults = {{2, ANY, ANY, 0}}}, "rail  r2; ");
}

static void a_host_whose_peers_are_all_bad_is_not_blamed(void **unused)
{
    /* On the first rail of 64 hosts, n20 is paired with its neighbours and the hosts that are 18
     * away. */
    expect(
        NULL,
        (model){
            64, 1,
            .faults = {{0, 2, ANY, 0.1}, {0, 19, ANY, 0.1}, {0, 21, ANY, 0.1}, {0, 38, ANY, 0.1}}},
        "sender n2 r0; sender n19 r0; sender n21 r0; sender n38 r0; ");
    expect(NULL, (model){4, 1, .faults = {{0, 1, ANY, 0.1}, {0, 3, ANY, 0.1}}},
           "sender n1 r0; sender n3 r0; ");
    expect(NULL, (model){3, 1, .faults = {{0, 0, ANY, 0.1}, {0, 2, ANY, 0.1}}},
           "sender n0 r0; sender n2 r0; ");
}

static void any_link_is_found_when_all_pairs_are_asked_for(void **unused)
{
    expect(NULL, (model){64, 1, 63, .faults = {{0, 5, 12, 0.1}}}, "link n5 r0 n12; ");
}

static void random_pairs_of_bad_hosts_are_named(void **unused)
{
    for (unsigned seed = 0; seed < 300; seed++) {
        unsigned state = seed;
        int32_t hosts = 5 + rand_r(&state) % 120, a = rand_r(&state) % (hosts - 1);
        int32_t b = a + 1 + rand_r(&state) % (hosts - 1 - a);
        double share = seed % 2 ? 0.1 : 0;
        char wanted[128];
        snprintf(wanted, sizeof wanted, "sender n%d r1; receiver n%d r1; ", a, b);
        expect(NULL, (model){hosts, 2, .faults = {{1, a, ANY, share}, {1, ANY, b, share}}, seed},
               wanted);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            each_rail_of_each_host_is_measured_with_four_peers_in_a_bounded_number_of_rounds),
        cmocka_unit_test(up_to_32_hosts_all_pairs_are_measured),
        cmocka_unit_test(faults_among_4096_hosts_are_named),
        cmocka_unit_test(a_host_whose_peers_are_all_bad_is_not_blamed),
        cmocka_unit_test(any_link_is_found_when_all_pairs_are_asked_for),
        cmocka_unit_test(random_pairs_of_bad_hosts_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
