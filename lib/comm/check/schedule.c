/*
 * Which pairs are measured, and when. A round measures one direction of each of its pairs, and a
 * host takes part in it once, so that nothing else loads its rails.
 */
#include "check.h"

enum { ALL_PAIRS_UP_TO = 32, USUAL_PEERS = 4 };
enum { NARROWING_PASSES = 12, RETESTS_PER_END = 3, REFERENCE_PEERS = 3, DEAD_PAIRS_TO_GIVE_UP = 3 };

typedef struct {
    check_run *run;
    LIST(int32_t) queue;                      /* indexes of pairs */
    int32_t *participants, participant_count; /* the ranks of the rail or host being scheduled */
    check_pair **round;
    int32_t *busy_in; /* [ranks]: the last round of a rank, or of a host */
} scheduler;

void check_record(check_pair *pair, float gbps, bool corrupt)
{
    pair->gbps = MAX(pair->gbps, gbps);
    pair->corrupt |= corrupt;
    pair->tries++;
}

static bool has_pair(const check_run *run, int32_t rail, int32_t from, int32_t to)
{
    EACH_PAIR_OF (pair, run, rail, from, SENDS)
        if (pair->ranks[RECEIVES] == to)
            return true;
    return false;
}

static primuscomm_status add_pair(scheduler *self, int32_t rail, int32_t from, int32_t to)
{
    check_run *run = self->run;
    int32_t *sent = &run->rails[rail].ends[from][SENDS].first;
    int32_t *received = &run->rails[rail].ends[to][RECEIVES].first;
    PUSH(self->queue, (int32_t)run->pairs.count);
    PUSH(run->pairs, (check_pair){{to, from}, {*received, *sent}, rail});
    *sent = *received = (int32_t)run->pairs.count;
    return PRIMUSCOMM_OK;
}

/* Pairs participants as in a round-robin tournament. With an odd count, one gets a number past the
 * last. */
static int32_t partner_of(int32_t participant, int32_t round, int32_t participants)
{
    int32_t last = participants - 1 + participants % 2;
    int32_t other = participant == last ? round : (2 * round + last - participant) % last;
    return other == participant ? last : other;
}

static primuscomm_status schedule_all_pairs(scheduler *self, int32_t rail)
{
    int32_t count = self->participant_count;
    for (int32_t round = 0; round < 2 * (count - 1 + count % 2); round++)
        for (int32_t participant = 0; participant < count; participant++) {
            int32_t other = partner_of(participant, round / 2, count);
            if (other < count && (participant < other) != round % 2)
                TRY(add_pair(self, rail, self->participants[participant],
                             self->participants[other]));
        }
    return PRIMUSCOMM_OK;
}

/* Neighbours come first, since rings use them. Each rail then reaches other hosts that are far off.
 */
static primuscomm_status schedule_some_pairs(scheduler *self, int32_t rail, int32_t peers)
{
    int32_t count = self->participant_count, far_distances = (count - 1) / 2 - 1;
    for (int32_t step = 0; step < (peers + 1) / 2; step++) {
        int32_t distance = step ? 2 + (far_distances / 2 + rail + step) % far_distances : 1;
        for (int back = 0; back < 2; back++)
            for (int32_t participant = 0; participant < count; participant++) {
                int32_t ends[] = {self->participants[participant],
                                  self->participants[(participant + distance) % count]};
                TRY(add_pair(self, rail, ends[back], ends[!back]));
            }
    }
    return PRIMUSCOMM_OK;
}

/* A `host` of -1 is all of them. */
static void list_participants(scheduler *self, int32_t rail, int32_t host)
{
    const check_run *run = self->run;
    self->participant_count = 0;
    for (int32_t rank = 0; rank < run->ranks; rank++)
        if (run->rails[rail].devices[rank] >= 0 && !run->lost[rank] &&
            (host < 0 || check_host_of(run, rank) == host))
            self->participants[self->participant_count++] = rank;
}

/* A pair that passes no data costs its round a timeout, so an end with several such pairs is
 * skipped. */
static bool has_dead_end(const check_run *run, const check_pair *pair, int side)
{
    int32_t dead = 0;
    EACH_PAIR_OF (other, run, pair->rail, pair->ranks[side], side) {
        if (other->gbps > 0)
            return false;
        dead += other->tries > 0;
    }
    return !pair->tries && dead >= DEAD_PAIRS_TO_GIVE_UP;
}

/* With `within_hosts`, several ranks of one host measure in the same round. */
static void measure_queue(scheduler *self, bool within_hosts)
{
    check_run *run = self->run;
    while (self->queue.count) {
        size_t left = 0, count = 0;
        int32_t round = run->rounds + 1;
        EACH (index, self->queue) {
            check_pair *pair = &run->pairs.items[*index];
            int32_t from = pair->ranks[SENDS], to = pair->ranks[RECEIVES];
            int32_t *sender = &self->busy_in[within_hosts ? from : check_host_of(run, from)];
            int32_t *receiver = &self->busy_in[within_hosts ? to : check_host_of(run, to)];
            if (*sender == round || *receiver == round) {
                self->queue.items[left++] = *index;
            } else if (!run->lost[from] && !run->lost[to] && !has_dead_end(run, pair, SENDS) &&
                       !has_dead_end(run, pair, RECEIVES)) {
                *sender = *receiver = round;
                self->round[count++] = pair;
            }
        }
        self->queue.count = left;
        if (count) {
            run->rounds = round;
            run->measure(run, self->round, count);
        }
    }
}

/* An end with few peers may have had only bad ones, so it is also measured against hosts that did
 * well. */
static primuscomm_status schedule_reference_pairs(scheduler *self, int32_t rail,
                                                  int32_t participant, int side)
{
    const check_run *run = self->run;
    int32_t rank = self->participants[participant], count = self->participant_count;
    check_end *end = &run->rails[rail].ends[rank][side];
    if (end->slow < 2 || end->has_reference_pairs)
        return PRIMUSCOMM_OK;
    end->has_reference_pairs = true;
    for (int32_t step = 1, found = 0; step < count && found < REFERENCE_PEERS; step++) {
        int32_t reference = self->participants[(participant + count / 4 + step) % count];
        const check_end *other = &run->rails[rail].ends[reference][!side];
        int32_t from = side == SENDS ? rank : reference, to = side == SENDS ? reference : rank;
        if (reference == rank || other->slow || !other->pairs || has_pair(run, rail, from, to))
            continue;
        TRY(add_pair(self, rail, from, to));
        found++;
    }
    return PRIMUSCOMM_OK;
}

static primuscomm_status schedule_retests(scheduler *self)
{
    check_run *run = self->run;
    EACH (pair, run->pairs) {
        check_rail *rail = &run->rails[pair->rail];
        int32_t *sent = &rail->ends[pair->ranks[SENDS]][SENDS].queued;
        int32_t *received = &rail->ends[pair->ranks[RECEIVES]][RECEIVES].queued;
        if (!check_is_slow(run, pair) || check_is_confirmed(pair) ||
            check_is_explained(run, pair) || *sent == RETESTS_PER_END ||
            *received == RETESTS_PER_END)
            continue;
        ++*sent;
        ++*received;
        PUSH(self->queue, (int32_t)(pair - run->pairs.items));
    }
    return PRIMUSCOMM_OK;
}

static primuscomm_status narrow_down(scheduler *self)
{
    check_run *run = self->run;
    for (int pass = 0; pass < NARROWING_PASSES; pass++) {
        TRY(check_find_slow_ends(run));
        TRY(schedule_retests(self));
        for (int32_t rail = 0; pass && rail < run->rail_count; rail++) {
            list_participants(self, rail, -1);
            for (int32_t i = 0; !run->rails[rail].all_slow && i < 2 * self->participant_count; i++)
                TRY(schedule_reference_pairs(self, rail, i / 2, i % 2));
        }
        if (!self->queue.count)
            break;
        measure_queue(self, false);
    }
    return check_find_slow_ends(run);
}

static primuscomm_status measure_all(scheduler *self)
{
    check_run *run = self->run;
    ALLOCATE(self->participants, run->ranks);
    ALLOCATE(self->round, run->ranks);
    ALLOCATE(self->busy_in, run->ranks);
    for (int32_t host = 0; run->hosts < run->ranks && host < run->hosts; host++) {
        list_participants(self, run->rail_count, host);
        TRY(schedule_all_pairs(self, run->rail_count));
    }
    measure_queue(self, true);
    for (int32_t rail = 0; rail < run->rail_count; rail++) {
        list_participants(self, rail, -1);
        int32_t count = self->participant_count;
        long peers = run->options->peers ?: count > ALL_PAIRS_UP_TO ? USUAL_PEERS : count;
        peers = MAX(peers, USUAL_PEERS);
        TRY(peers + 2 >= count ? schedule_all_pairs(self, rail)
                               : schedule_some_pairs(self, rail, (int32_t)peers));
        measure_queue(self, false);
    }
    return narrow_down(self);
}

primuscomm_status check_measure_network(check_run *run)
{
    scheduler self = {run};
    primuscomm_status status = measure_all(&self);
    free(self.queue.items);
    free(self.participants);
    free(self.round);
    free(self.busy_in);
    return status;
}
