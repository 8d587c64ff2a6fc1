/* Finds the fewest causes that explain the slow pairs. */
#include "check.h"

enum { TRIES_TO_CONFIRM = 4, TRIES_IF_DEAD = 2 };

bool check_is_measured(const check_run *run, const check_pair *pair)
{
    return pair->tries && (pair->gbps > 0 ||
                           (!run->lost[pair->ranks[SENDS]] && !run->lost[pair->ranks[RECEIVES]]));
}

/* Within a host, CPU sockets and shared caches alone can halve a speed, so the limit is lower
 * there. */
bool check_is_slow(const check_run *run, const check_pair *pair)
{
    double limit = run->rails[pair->rail].usual * run->options->slow_below;
    limit = pair->rail == run->rail_count ? limit / 2 : MAX(limit, run->options->least_gbps);
    return pair->tries && !run->lost[pair->ranks[SENDS]] && !run->lost[pair->ranks[RECEIVES]] &&
           (pair->gbps < limit || pair->gbps == 0);
}

bool check_is_confirmed(const check_pair *pair)
{
    return pair->tries >= (pair->gbps > 0 ? TRIES_TO_CONFIRM : TRIES_IF_DEAD);
}

static check_end *end_of(const check_run *run, const check_pair *pair, int side)
{
    return &run->rails[pair->rail].ends[pair->ranks[side]][side];
}

bool check_is_explained(const check_run *run, const check_pair *pair)
{
    return end_of(run, pair, SENDS)->blamed || end_of(run, pair, RECEIVES)->blamed;
}

/* The usual speed is the upper quartile, because one bad host among three slows two thirds of the
 * pairs. */
static primuscomm_status find_usual_speeds(check_run *run)
{
    AUTO_FREE float *speeds = NULL;
    ALLOCATE(speeds, run->pairs.count);
    for (int32_t rail = 0; rail <= run->rail_count; rail++) {
        size_t count = 0;
        EACH (pair, run->pairs)
            if (pair->rail == rail && pair->gbps > 0)
                speeds[count++] = pair->gbps;
        run->rails[rail].usual = check_quantile(speeds, count, 0.75);
    }
    return PRIMUSCOMM_OK;
}

static void count_pairs(const check_run *run, int32_t rail, int32_t rank, int side)
{
    check_end *end = &run->rails[rail].ends[rank][side];
    *end = (check_end){end->first, .has_reference_pairs = end->has_reference_pairs};
    EACH_PAIR_OF (pair, run, rail, rank, side) {
        bool slow = check_is_slow(run, pair);
        end->pairs += check_is_measured(run, pair);
        end->slow += slow;
        end->confirmed += slow && check_is_confirmed(pair);
    }
    end->blamed = end->confirmed >= 2 && 3 * end->slow >= 2 * end->pairs;
}

/* An end is not to blame if the other end of each of its slow pairs is. */
static void clear_if_explained(const check_run *run, int32_t rail, int32_t rank, int side)
{
    EACH_PAIR_OF (pair, run, rail, rank, side)
        if (check_is_slow(run, pair) && !end_of(run, pair, !side)->blamed)
            return;
    run->rails[rail].ends[rank][side].blamed = false;
}

static void find_slow_ends(check_run *run, int32_t index)
{
    check_rail *rail = &run->rails[index];
    int32_t pairs = 0, slow = 0;
    for (int32_t i = 0; i < 2 * run->ranks; i++) {
        count_pairs(run, index, i / 2, i % 2);
        pairs += rail->ends[i / 2][i % 2].pairs;
        slow += rail->ends[i / 2][i % 2].slow;
    }
    /* Two hosts have two pairs, each counted at both ends, and those are one link. */
    rail->all_slow = index < run->rail_count && slow == pairs && pairs > 4;
    /* Ends that have a good pair are cleared first. */
    for (int thorough = 0; !rail->all_slow && thorough < 2; thorough++)
        for (int32_t i = 0; i < 2 * run->ranks; i++) {
            const check_end *end = &rail->ends[i / 2][i % 2];
            if (end->blamed && (thorough || end->slow < end->pairs))
                clear_if_explained(run, index, i / 2, i % 2);
        }
}

primuscomm_status check_find_slow_ends(check_run *run)
{
    TRY(find_usual_speeds(run));
    for (int32_t rail = 0; rail <= run->rail_count; rail++)
        find_slow_ends(run, rail);
    return PRIMUSCOMM_OK;
}

/* A bad switch slows a rail on every host alike, which only the other rails show. */
static void diagnose_rail(check_run *run, const check_rail *rail)
{
    const check_rail *best = rail;
    for (const check_rail *other = run->rails; other < run->rails + run->rail_count; other++)
        best = other->usual > best->usual ? other : best;
    if (rail->all_slow && rail->usual == 0)
        check_add_suspect(run, "rail", -1, -1, rail->name,
                          "it passes no data between any hosts: %s", rail->first_error);
    else if (rail->all_slow)
        check_add_suspect(run, "rail", -1, -1, rail->name,
                          "it moves %.3g Gb/s between all hosts, and the floor is %.3g",
                          rail->usual, run->options->least_gbps);
    else if (rail->usual > 0 && rail->usual < best->usual * run->options->slow_below / 2)
        check_add_suspect(run, "rail", -1, -1, rail->name,
                          "it usually moves %.3g Gb/s, and %s moves %.3g", rail->usual, best->name,
                          best->usual);
}

static void diagnose_end(check_run *run, int32_t rail, int32_t rank, int side)
{
    const check_end *end = &run->rails[rail].ends[rank][side];
    if (!end->blamed)
        return;
    double gbps = 0;
    EACH_PAIR_OF (pair, run, rail, rank, side)
        gbps += check_is_slow(run, pair) ? pair->gbps : 0;
    const char *kind = side == SENDS ? "sender" : "receiver",
               *device = check_device_of(run, rail, rank);
    if (gbps > 0)
        check_add_suspect(run, kind, rank, -1, device,
                          "it %s %d of %d ranks at %.3g Gb/s, and the usual is %.3g",
                          side == SENDS ? "sends to" : "receives from", end->slow, end->pairs,
                          gbps / end->slow, run->rails[rail].usual);
    else
        check_add_suspect(run, kind, rank, -1, device, "it passes no data %s %d of %d ranks",
                          side == SENDS ? "to" : "from", end->slow, end->pairs);
}

static bool is_excluded(const check_run *run, int32_t rank)
{
    EACH (suspect, run->suspects)
        if (suspect->excluded && strcmp(suspect->host, run->peer_info[rank].host_name) == 0)
            return true;
    return false;
}

static int32_t count_corrupt(const check_run *run, const check_pair *of, int side)
{
    int32_t count = 0;
    EACH_PAIR_OF (pair, run, of->rail, of->ranks[side], side)
        count += pair->corrupt;
    return count;
}

/* A job avoids a bad link by going without either of its ends. */
static void diagnose_pair(check_run *run, const check_pair *pair)
{
    if (!pair->corrupt && (!check_is_slow(run, pair) || check_is_explained(run, pair) ||
                           run->rails[pair->rail].all_slow))
        return;
    int side = pair->corrupt && count_corrupt(run, pair, RECEIVES) > count_corrupt(run, pair, SENDS)
                   ? RECEIVES
                   : SENDS;
    int32_t rank = pair->ranks[side], peer = pair->ranks[!side];
    const char *device = check_device_of(run, pair->rail, rank);
    bool avoided = is_excluded(run, peer);
    check_suspect *suspect;
    if (pair->corrupt)
        suspect = check_add_suspect(run, "corrupt", rank, peer, device,
                                    "the data that it %s arrive changed",
                                    side == SENDS ? "sends" : "receives");
    else if (pair->gbps > 0)
        suspect = check_add_suspect(run, "link", rank, peer, device,
                                    "it moves %.3g Gb/s, and the usual is %.3g", pair->gbps,
                                    run->rails[pair->rail].usual);
    else
        suspect = check_add_suspect(run, "link", rank, peer, device, "it passes no data: %s",
                                    run->rails[pair->rail].first_error);
    suspect->excluded = !avoided;
}

void check_diagnose_network(check_run *run)
{
    for (int32_t rail = 0; rail <= run->rail_count; rail++) {
        if (rail < run->rail_count)
            diagnose_rail(run, &run->rails[rail]);
        for (int32_t i = 0; !run->rails[rail].all_slow && i < 2 * run->ranks; i++)
            diagnose_end(run, rail, i / 2, i % 2);
    }
    EACH (pair, run->pairs)
        diagnose_pair(run, pair);
}
