#include "check.h"

#include <ctype.h>

enum { NUMBERED_RANKS = 12, MOST_CELLS = 64 };

static bool is_first_exclusion(const check_run *run, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (run->suspects[i].excluded &&
            strcmp(run->suspects[i].host, run->suspects[index].host) == 0)
            return false;
    return run->suspects[index].excluded;
}

static const char *transport_of(const check_run *run, int32_t from, int32_t to)
{
    return check_is_remote(run, from, to) ? run->identities[from].transport : "shm";
}

/* A cell stands for `span` ranks each way, and shows the worst of their pairs. */
static void print_cell(const check_run *run, int32_t row, int32_t column, int32_t span)
{
    double worst = -1, gbps = 0;
    bool slow = false;
    for (int32_t from = row; from < MIN(row + span, run->ranks); from++)
        for (int32_t to = column; to < MIN(column + span, run->ranks); to++) {
            if (from == to)
                continue;
            gbps = check_pair_of(run, from, to)->gbps;
            double share = gbps / check_usual_for(run, from, to);
            worst = worst < 0 ? share : MIN(worst, share);
            slow |= check_is_slow(run, from, to);
        }
    bool coloured = worst >= 0 && isatty(STDOUT_FILENO) && !comm_getenv("NO_COLOR");
    fputs(!coloured ? "" : slow ? "\033[1;31m" : worst < 0.75 ? "\033[33m" : "\033[32m", stdout);
    if (run->ranks > NUMBERED_RANKS)
        putchar(worst < 0 ? ' ' : slow ? '#' : worst < 0.75 ? '+' : '.');
    else if (worst < 0)
        printf("%7s ", "-");
    else
        printf("%7.*f%c", gbps < 10 ? 2 : 1, gbps, slow ? '!' : ' ');
    fputs(coloured ? "\033[0m" : "", stdout);
}

static void print_map(const check_run *run)
{
    int32_t span = (run->ranks + MOST_CELLS - 1) / MOST_CELLS;
    if (run->ranks > NUMBERED_RANKS) {
        printf(
            "\nFrom each row to each column, %d rank%s to a cell: . usual, + below 75%%, # slow\n",
            span, span > 1 ? "s" : "");
    } else {
        printf("\nGb/s from each row to each column; ! is slow\n%21s", "");
        for (int32_t to = 0; to < run->ranks; to++)
            printf("%7d ", primuscomm_launch_rank(run->group, to));
        putchar('\n');
    }
    for (int32_t row = 0; row < run->ranks; row += span) {
        printf("%4d %-15.15s ", primuscomm_launch_rank(run->group, row),
               primuscomm_host_name(run->group, row));
        for (int32_t column = 0; column < run->ranks; column += span)
            print_cell(run, row, column, span);
        putchar('\n');
    }
}

/* The line is for pasting into a shell. */
static void print_host(const char *host)
{
    for (; *host; host++)
        putchar(isalnum((unsigned char)*host) || strchr("._-", *host) ? *host : '_');
}

void check_print_text(const check_run *run)
{
    printf("%d of %d ranks; measured with host memory\n", run->ranks,
           primuscomm_launch_size(run->group));
    if (run->usual[0][true])
        printf("within a host: shm, usually %.3g Gb/s\n", run->usual[0][true]);
    if (run->usual[1][true])
        printf("between hosts: UCX over %s, usually %.3g Gb/s\n", run->identities->transport,
               run->usual[1][true]);
    for (int kind = 0; kind < VERSION_KINDS; kind++)
        printf("%s %s%s", check_version_names[kind], run->identities->versions[kind],
               kind + 1 < VERSION_KINDS ? "; " : "\n");
    print_map(run);
    puts(run->suspect_count ? "\nSuspects:" : "\nNo suspects.");
    for (const check_suspect *one = run->suspects; one < run->suspects + run->suspect_count;
         one++) {
        printf("  %s: rank %d%s%s", one->kind, one->rank, *one->host ? " on " : "", one->host);
        if (one->peer >= 0)
            printf(" to rank %d on %s", one->peer, one->peer_host);
        printf(": %s\n", one->detail);
    }
    bool any = false;
    for (size_t i = 0; i < run->suspect_count; i++)
        if (is_first_exclusion(run, i)) {
            fputs(any ? "," : "\n--exclude=", stdout);
            print_host(run->suspects[i].host);
            any = true;
        }
    fputs(any ? "\n" : "", stdout);
}

static void print_string(const char *before, const char *text)
{
    printf("%s\"", before);
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        printf(*c < ' ' || *c > '~' || *c == '"' || *c == '\\' ? "\\u%04x" : "%c", *c);
    putchar('"');
}

static void print_suspects(const check_run *run)
{
    for (const check_suspect *one = run->suspects; one < run->suspects + run->suspect_count;
         one++) {
        printf("%s{\"kind\": \"%s\", \"rank\": %d", one > run->suspects ? ", " : "", one->kind,
               one->rank);
        print_string(", \"host\": ", one->host);
        if (one->peer >= 0) {
            printf(", \"peer\": %d", one->peer);
            print_string(", \"peer_host\": ", one->peer_host);
        }
        print_string(", \"detail\": ", one->detail);
        putchar('}');
    }
    fputs("], \"exclude\": [", stdout);
    for (size_t i = 0, printed = 0; i < run->suspect_count; i++)
        if (is_first_exclusion(run, i))
            print_string(printed++ ? ", " : "", run->suspects[i].host);
}

void check_print_json(const check_run *run)
{
    printf("{\"ranks\": %d, \"members\": [", primuscomm_launch_size(run->group));
    for (int32_t rank = 0; rank < run->ranks; rank++) {
        printf("%s{\"rank\": %d", rank ? ", " : "", primuscomm_launch_rank(run->group, rank));
        print_string(", \"host\": ", primuscomm_host_name(run->group, rank));
        for (int kind = 0; kind < VERSION_KINDS; kind++) {
            printf(", \"%s\"", check_version_names[kind]);
            print_string(": ", run->identities[rank].versions[kind]);
        }
        putchar('}');
    }
    fputs("], \"pairs\": [", stdout);
    for (int32_t from = 0, printed = 0; from < run->ranks; from++)
        for (int32_t to = 0; to < run->ranks; to++) {
            if (from == to)
                continue;
            printf("%s{\"from\": %d, \"to\": %d, \"gbps\": %.4g", printed++ ? ", " : "",
                   primuscomm_launch_rank(run->group, from), primuscomm_launch_rank(run->group, to),
                   check_pair_of(run, from, to)->gbps);
            print_string(", \"transport\": ", transport_of(run, from, to));
            putchar('}');
        }
    fputs("], \"suspects\": [", stdout);
    print_suspects(run);
    puts("]}");
}

void check_print_failure(int32_t ranks, const char *error)
{
    printf("{\"ranks\": %d, \"pairs\": [], \"suspects\": [{\"kind\": \"failure\"", ranks);
    print_string(", \"detail\": ", error);
    puts("}], \"exclude\": []}");
}
