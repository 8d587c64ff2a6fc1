/* One direction of a pair at a time, so that a slow way back cannot be taken for a slow way there.
 */
#include "check.h"

enum { FIRST_BYTES = 256 << 10, USUAL_BYTES = 32 << 20, REPEATS = 2 };
enum { RETESTS = 3, BATCHES_PER_RETEST = 64 };
/* Messages grow until one takes this long, so a slow link costs little more than a fast one. */
#define ENOUGH_SECONDS 0.02

typedef struct {
    check_run *run;
    primuscomm_group *group;
    int32_t rank;
    uint64_t *words;
    size_t largest;
    bool alone; /* no other rank of the two hosts is measuring */
} meter;

typedef struct {
    uint64_t bytes, salt; /* no bytes: the end */
} order;

static uint64_t word_at(uint64_t salt, size_t index)
{
    return (index + salt) * 0x9e3779b97f4a7c15;
}

static primuscomm_status serve(const meter *self, int32_t to)
{
    for (order asked;;) {
        TRY(primuscomm_receive(self->group, &asked, sizeof asked, to, NULL));
        if (!asked.bytes)
            return PRIMUSCOMM_OK;
        REQUIRE(asked.bytes <= self->largest, "the ranks are given different --bytes");
        for (size_t i = 0; i < asked.bytes / sizeof *self->words; i++)
            self->words[i] = word_at(asked.salt, i);
        TRY(primuscomm_send(self->group, NULL, 0, to, NULL));
        TRY(primuscomm_receive(self->group, NULL, 0, to, NULL));
        TRY(primuscomm_send(self->group, self->words, asked.bytes, to, NULL));
    }
}

/* Making and checking the data are outside the time. */
static primuscomm_status fetch(const meter *self, int32_t from, size_t bytes, double *seconds)
{
    order asked = {bytes, (uint64_t)(comm_now() * 1e9)};
    TRY(primuscomm_send(self->group, &asked, sizeof asked, from, NULL));
    TRY(primuscomm_receive(self->group, NULL, 0, from, NULL));
    primuscomm_transfer both[] = {{self->words, bytes, from, false}, {NULL, 0, from, true}};
    double began = comm_now();
    TRY(primuscomm_exchange(self->group, both, COUNT(both), NULL));
    *seconds = comm_now() - began;
    uint64_t difference = 0;
    for (size_t i = 0; i < bytes / sizeof *self->words; i++)
        difference |= self->words[i] ^ word_at(asked.salt, i);
    check_pair_of(self->run, from, self->rank)->corrupt |= difference != 0;
    return PRIMUSCOMM_OK;
}

static primuscomm_status time_from(const meter *self, int32_t from)
{
    check_pair *pair = check_pair_of(self->run, from, self->rank);
    size_t bytes = MIN(FIRST_BYTES, self->largest);
    /* Only the last size counts: a link may let a short burst pass at full speed. */
    double least = 0;
    for (int repeats = 0; repeats < REPEATS; repeats++) {
        double seconds;
        TRY(fetch(self, from, bytes, &seconds));
        least = repeats ? MIN(least, seconds) : seconds;
        if (seconds < ENOUGH_SECONDS && bytes < self->largest) {
            bytes = MIN(4 * bytes, self->largest);
            repeats = -1;
        }
    }
    pair->gbps = MAX(pair->tries ? pair->gbps : 0, (float)((double)bytes * 8e-9 / least));
    pair->tries += self->alone;
    return primuscomm_send(self->group, &(order){0}, sizeof(order), from, NULL);
}

static primuscomm_status measure(const meter *self, int32_t from, int32_t to)
{
    return self->rank == from ? serve(self, to)
           : self->rank == to ? time_from(self, from)
                              : PRIMUSCOMM_OK;
}

static primuscomm_status share_results(const meter *self)
{
    const check_run *run = self->run;
    return primuscomm_allgather(self->group, check_pair_of(run, 0, self->rank), run->pairs,
                                run->ranks * sizeof *run->pairs, NULL);
}

/* In a round-robin tournament. With an odd number of players, one gets a number past the last. */
static int32_t opponent_of(int32_t player, int32_t round, int32_t players)
{
    int32_t last = players - 1 + players % 2;
    int32_t other = player == last ? round : (2 * round + last - player) % last;
    return other == player ? last : other;
}

static primuscomm_status play(const meter *self, int32_t a, int32_t b)
{
    if (a < self->run->ranks && b < self->run->ranks) {
        TRY(measure(self, MIN(a, b), MAX(a, b)));
        TRY(measure(self, MAX(a, b), MIN(a, b)));
    }
    return primuscomm_barrier(self->group);
}

static primuscomm_status meet_all(const meter *self)
{
    int32_t ranks = self->run->ranks;
    for (int32_t round = 0; round < ranks - 1 + ranks % 2; round++)
        TRY(play(self, self->rank, opponent_of(self->rank, round, ranks)));
    return share_results(self);
}

/* The host's first rank, or one past the last. */
static int32_t leader_of(const meter *self, int32_t host)
{
    int32_t rank = 0;
    while (rank < self->run->ranks && primuscomm_host_number(self->group, rank) != host)
        rank++;
    return rank;
}

/* Ranks that share a NIC hide how fast it is, so the hosts meet again with one rank each. */
static primuscomm_status meet_hosts(const meter *self, int32_t hosts)
{
    int32_t own = primuscomm_host_number(self->group, self->rank);
    for (int32_t round = 0; round < hosts - 1 + hosts % 2; round++)
        TRY(play(self, leader_of(self, own), leader_of(self, opponent_of(own, round, hosts))));
    return share_results(self);
}

static primuscomm_status spread_doubt(const meter *self, int32_t hosts)
{
    const check_run *run = self->run;
    AUTO_FREE int32_t *leaders = NULL;
    ALLOCATE(leaders, hosts);
    for (int32_t host = 0; host < hosts; host++)
        leaders[host] = leader_of(self, host);
    int32_t own = leaders[primuscomm_host_number(self->group, self->rank)];
    for (int32_t from = 0; from < run->ranks; from++)
        check_pair_of(run, from, self->rank)->doubted =
            check_is_slow(run, leaders[primuscomm_host_number(self->group, from)], own);
    return share_results(self);
}

typedef struct {
    int32_t from, to;
} way;

/* No host takes part in two retests at once. Returns the ways that are left in `count`. */
static primuscomm_status retest_batch(const meter *self, way *ways, size_t *count)
{
    AUTO_FREE bool *busy = NULL;
    ALLOCATE(busy, self->run->ranks);
    size_t left = 0;
    for (size_t i = 0; i < *count; i++) {
        bool *from = &busy[primuscomm_host_number(self->group, ways[i].from)];
        bool *to = &busy[primuscomm_host_number(self->group, ways[i].to)];
        if (*from || *to) {
            ways[left++] = ways[i];
            continue;
        }
        *from = *to = true;
        TRY(measure(self, ways[i].from, ways[i].to));
    }
    *count = left;
    return primuscomm_barrier(self->group);
}

static primuscomm_status retest(const meter *self)
{
    int32_t ranks = self->run->ranks;
    AUTO_FREE way *ways = NULL;
    ALLOCATE(ways, (size_t)ranks * ranks);
    size_t count = 0;
    /* In this order a cut leaves every rank some retests, in both directions. */
    for (int32_t step = 1; step < ranks; step++)
        for (int32_t from = 0; from < ranks; from++)
            if (check_is_slow(self->run, from, (from + step) % ranks))
                ways[count++] = (way){from, (from + step) % ranks};
    if (!count)
        return PRIMUSCOMM_OK;
    for (int batch = 0; count && batch < BATCHES_PER_RETEST; batch++)
        TRY(retest_batch(self, ways, &count));
    return share_results(self);
}

primuscomm_status check_measure(check_run *run)
{
    meter self = {run, run->group, primuscomm_rank(run->group),
                  .largest = ROUND_UP(run->options->largest ?: USUAL_BYTES, sizeof *self.words)};
    AUTO_FREE uint64_t *words = NULL;
    ALLOCATE(words, self.largest / sizeof *words);
    self.words = memset(words, 1, self.largest);
    int32_t hosts = 0;
    for (int32_t rank = 0; rank < run->ranks; rank++)
        hosts = MAX(hosts, primuscomm_host_number(run->group, rank) + 1);
    self.alone = hosts == run->ranks;
    TRY(meet_all(&self));
    TRY(check_find_usual(run, false));
    self.alone = true;
    if (hosts < run->ranks)
        TRY(meet_hosts(&self, hosts));
    TRY(check_find_usual(run, true));
    TRY(spread_doubt(&self, hosts));
    for (int i = 0; i < RETESTS; i++)
        TRY(retest(&self));
    return PRIMUSCOMM_OK;
}
