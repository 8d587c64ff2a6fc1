/* From the slow pairs to the fewest causes that explain them. */
#include "../group/meeting.h"
#include "check.h"

enum { SUSPECT_LIMIT = 4096 };

static int compare_floats(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* The upper quartile: among three hosts, one bad one spoils two thirds of the pairs. */
primuscomm_status check_find_usual(check_run *run, bool alone)
{
    AUTO_FREE float *speeds = NULL;
    ALLOCATE(speeds, (size_t)run->ranks * run->ranks);
    for (int remote = 0; remote < 2; remote++) {
        size_t count = 0;
        for (int32_t from = 0; from < run->ranks; from++)
            for (int32_t to = 0; to < run->ranks; to++)
                if (from != to && check_is_remote(run, from, to) == remote &&
                    (!alone || !remote || check_pair_of(run, from, to)->tries))
                    speeds[count++] = check_pair_of(run, from, to)->gbps;
        qsort(speeds, count, sizeof *speeds, compare_floats);
        run->usual[remote][alone] = count ? speeds[count * 3 / 4] : 0;
    }
    return PRIMUSCOMM_OK;
}

/* Within a host, sockets and shared caches alone make a factor of two. */
bool check_is_slow(const check_run *run, int32_t from, int32_t to)
{
    bool remote = check_is_remote(run, from, to);
    const check_pair *pair = check_pair_of(run, from, to);
    double limit = check_usual_for(run, from, to) * run->options->slow_below;
    if (pair->doubted && !pair->tries)
        return true;
    return from != to && pair->gbps < (remote ? MAX(limit, run->options->least_gbps) : limit / 2);
}

static bool is_confirmed(const check_run *run, int32_t from, int32_t to)
{
    return check_is_slow(run, from, to) && check_pair_of(run, from, to)->tries > 1;
}

/* Past the limit, the last place is used again. */
static check_suspect *add_suspect(check_run *run, const char *kind, int32_t rank, int32_t peer)
{
    run->suspect_count += run->suspect_count < SUSPECT_LIMIT;
    check_suspect *suspect = &run->suspects[run->suspect_count - 1];
    *suspect = (check_suspect){kind, primuscomm_launch_rank(run->group, rank),
                               primuscomm_launch_rank(run->group, peer), .excluded = true};
    snprintf(suspect->host, sizeof suspect->host, "%s", primuscomm_host_name(run->group, rank));
    snprintf(suspect->peer_host, sizeof suspect->peer_host, "%s",
             primuscomm_host_name(run->group, peer));
    return suspect;
}

#define EXPLAIN(suspect, ...) snprintf((suspect)->detail, ERROR_CAPACITY, __VA_ARGS__)

static void find_absent(check_run *run)
{
    for (int32_t launched = 0, present = 0; launched < primuscomm_launch_size(run->group);
         launched++) {
        if (primuscomm_launch_rank(run->group, present) == launched) {
            present++;
            continue;
        }
        check_suspect *suspect = add_suspect(run, "absent", -1, -1);
        suspect->rank = launched;
        suspect->excluded = comm_slurm_host_of(launched, suspect->host, sizeof suspect->host);
        EXPLAIN(suspect, "it has not joined");
    }
}

static void find_other_versions(check_run *run, int kind)
{
    const char *usual = "";
    int32_t most = 0;
    for (int32_t rank = 0; rank < run->ranks && most <= run->ranks / 2; rank++) {
        int32_t count = 0;
        for (int32_t other = 0; other < run->ranks; other++)
            count += strcmp(run->identities[rank].versions[kind],
                            run->identities[other].versions[kind]) == 0;
        usual = count > most ? run->identities[rank].versions[kind] : usual;
        most = MAX(most, count);
    }
    for (int32_t rank = 0; rank < run->ranks; rank++)
        if (strcmp(run->identities[rank].versions[kind], usual) != 0)
            EXPLAIN(add_suspect(run, "version", rank, -1),
                    "its %s is %s, and that of %d other%s is %s", check_version_names[kind],
                    run->identities[rank].versions[kind], most, most > 1 ? "s" : "", usual);
}

typedef struct {
    int32_t slow, known;
    double gbps;
    int32_t peer; /* of a slow pair */
    bool several_hosts, guilty;
} record;

/* Over the network if that has slow pairs, else within the host. */
static record record_of(const check_run *run, int32_t rank, bool sends)
{
    record kinds[2] = {{0}, {0}};
    for (int32_t other = 0; other < run->ranks; other++) {
        int32_t from = sends ? rank : other, to = sends ? other : rank;
        record *one = &kinds[check_is_remote(run, from, to)];
        one->known += from != to && !check_is_slow(run, from, to);
        if (!is_confirmed(run, from, to))
            continue;
        one->several_hosts |= one->slow && check_is_remote(run, one->peer, other);
        one->peer = other;
        one->known++;
        one->slow++;
        one->gbps += check_pair_of(run, from, to)->gbps;
    }
    record result = kinds[kinds[1].slow > 0];
    result.guilty = result.slow >= 2 && 3 * result.slow >= 2 * result.known;
    return result;
}

static void find_slow_ranks(check_run *run, const record *records, bool *blamed)
{
    for (int32_t i = 0; i < 2 * run->ranks; i++) {
        const record *one = &records[i];
        bool sends = i % 2;
        /* With one host at the other end, which looks just as guilty, nothing tells them apart. */
        const record *opposite = &records[2 * one->peer + !sends];
        blamed[i] = one->guilty && (one->several_hosts || !opposite->guilty);
        if (blamed[i])
            EXPLAIN(add_suspect(run, sends ? "sender" : "receiver", i / 2, -1),
                    "it %s %d of %d ranks at %.3g Gb/s, and the usual is %.3g",
                    sends ? "sends to" : "receives from", one->slow, one->known,
                    one->gbps / one->slow,
                    run->usual[check_is_remote(run, i / 2, one->peer)][true]);
    }
}

static bool is_out(const check_run *run, const char *host)
{
    for (size_t i = 0; i + 1 < run->suspect_count; i++)
        if (run->suspects[i].excluded && strcmp(run->suspects[i].host, host) == 0)
            return true;
    return false;
}

/* A job avoids a bad link by going without either of its ends. */
static void find_bad_links(check_run *run, const bool *blamed)
{
    for (int32_t from = 0; from < run->ranks; from++)
        for (int32_t to = 0; to < run->ranks; to++) {
            const check_pair *pair = check_pair_of(run, from, to);
            if (!pair->corrupt &&
                (!is_confirmed(run, from, to) || blamed[2 * from + 1] || blamed[2 * (size_t)to]))
                continue;
            check_suspect *suspect = add_suspect(run, pair->corrupt ? "corrupt" : "link", from, to);
            suspect->excluded = !is_out(run, suspect->peer_host);
            if (pair->corrupt)
                EXPLAIN(suspect, "the data arrive changed");
            else
                EXPLAIN(suspect, "it moves %.3g Gb/s, and the usual is %.3g", pair->gbps,
                        check_usual_for(run, from, to));
        }
}

primuscomm_status check_judge(check_run *run)
{
    AUTO_FREE record *records = NULL; /* [ranks, receives or sends] */
    AUTO_FREE bool *blamed = NULL;
    ALLOCATE(records, 2 * (size_t)run->ranks);
    ALLOCATE(blamed, 2 * (size_t)run->ranks);
    ALLOCATE(run->suspects, SUSPECT_LIMIT);
    find_absent(run);
    for (int kind = 0; kind < VERSION_KINDS; kind++)
        find_other_versions(run, kind);
    for (int32_t i = 0; i < 2 * run->ranks; i++)
        records[i] = record_of(run, i / 2, i % 2);
    find_slow_ranks(run, records, blamed);
    find_bad_links(run, blamed);
    return PRIMUSCOMM_OK;
}
