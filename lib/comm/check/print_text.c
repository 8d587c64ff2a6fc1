/* The report for a terminal: what was measured, a heat map, and the suspects. */
#include "check.h"

enum { NUMBERED_ROWS = 12, MOST_CELLS = 64 };

/* The worst of the pairs between two spans of hosts, on any rail. */
typedef struct {
    const check_pair *pair;
    double share; /* of the usual speed */
    bool slow;
} cell;

typedef struct {
    const check_run *run;
    int32_t rows, span, side;
    cell cells[MOST_CELLS][MOST_CELLS];
} heat_map;

/* Rows are hosts, or the ranks of a host that is alone. */
static int32_t row_of(const heat_map *map, int32_t rank)
{
    return (map->run->hosts > 1 ? check_host_of(map->run, rank) : rank) / map->span;
}

static int32_t rank_of(const heat_map *map, int32_t row)
{
    return map->run->hosts > 1 ? map->run->leaders[(size_t)row * map->span] : row * map->span;
}

static void fill_map(heat_map *map)
{
    const check_run *run = map->run;
    map->rows = run->hosts > 1 ? run->hosts : run->ranks;
    map->span = (map->rows + MOST_CELLS - 1) / MOST_CELLS;
    map->side = (map->rows + map->span - 1) / map->span;
    EACH (pair, run->pairs) {
        if (!check_is_measured(run, pair) || (run->hosts > 1 && pair->rail == run->rail_count))
            continue;
        cell *one =
            &map->cells[row_of(map, pair->ranks[SENDS])][row_of(map, pair->ranks[RECEIVES])];
        double share = pair->gbps > 0 ? pair->gbps / run->rails[pair->rail].usual : 0;
        if (!one->pair || share < one->share)
            *one = (cell){pair, share, one->slow};
        one->slow |= check_is_slow(run, pair);
    }
}

static void print_cell(const cell *one, bool numbered)
{
    bool coloured = one->pair && isatty(STDOUT_FILENO) && !comm_getenv("NO_COLOR");
    fputs(!coloured           ? ""
          : one->slow         ? "\033[1;31m"
          : one->share < 0.75 ? "\033[33m"
                              : "\033[32m",
          stdout);
    if (!numbered)
        putchar(!one->pair          ? ' '
                : one->share == 0   ? 'x'
                : one->slow         ? '#'
                : one->share < 0.75 ? '+'
                                    : '.');
    else if (!one->pair || one->share == 0)
        printf("%7s ", one->pair ? "x" : "-");
    else
        printf("%7.*f%c", one->pair->gbps < 10 ? 2 : 1, one->pair->gbps, one->slow ? '!' : ' ');
    fputs(coloured ? "\033[0m" : "", stdout);
}

static void print_map(const heat_map *map)
{
    const check_run *run = map->run;
    bool numbered = map->rows <= NUMBERED_ROWS;
    const char *rails = run->rail_count > 1 ? ", on the worst rail" : "";
    if (numbered) {
        printf("\nGb/s from each row to each column%s; ! is slow, x passes nothing\n%21s", rails,
               "");
        for (int32_t column = 0; column < map->side; column++)
            printf("%7d ", run->peer_info[rank_of(map, column)].launch_rank);
        putchar('\n');
    } else {
        printf("\nFrom each row to each column%s, %d %s%s to a cell: . usual, + below 75%%, # "
               "slow, x passes nothing\n",
               rails, map->span, run->hosts > 1 ? "host" : "rank", map->span > 1 ? "s" : "");
    }
    for (int32_t row = 0; row < map->side; row++) {
        const comm_peer_info *info = &run->peer_info[rank_of(map, row)];
        printf("%4d %-15.15s ", info->launch_rank, info->host_name);
        for (int32_t column = 0; column < map->side; column++)
            print_cell(&map->cells[row][column], numbered);
        putchar('\n');
    }
}

static void print_gpu_summary(const check_run *run)
{
    size_t tested = 0, copies = 0;
    const char *note = run->options->no_gpus ? "--no-gpus is given" : run->members->gpu_note;
    EACH (gpu, run->gpus) {
        tested += !gpu->lacks_code;
        note = gpu->lacks_code ? gpu->error : note;
        for (int test = GPU_TO_PEER; test < GPU_TESTS; test++)
            copies += gpu->speeds[test] > 0;
    }
    if (tested > (size_t)run->hosts && !copies && !*note)
        note = "to test the copies between GPUs, let one task see all of its node's";
    printf("%zu GPU%s tested, and %zu copies between them%s%s\n", tested, tested == 1 ? "" : "s",
           copies, *note ? ": " : "", note);
}

static void print_summary(const check_run *run)
{
    printf("%d of %d ranks on %d host%s; %d rounds, with host memory\n", run->ranks,
           run->launch_size, run->hosts, run->hosts > 1 ? "s" : "", run->rounds);
    if (run->rails[run->rail_count].usual)
        printf("within a host: shm, usually %.3g Gb/s\n", run->rails[run->rail_count].usual);
    for (const check_rail *rail = run->rails; rail < run->rails + run->rail_count; rail++)
        if (rail->usual)
            printf("between hosts: UCX over %s, usually %.3g Gb/s\n", rail->transport, rail->usual);
    if (run->rail_count && *run->members->device_note)
        puts(run->members->device_note);
    print_gpu_summary(run);
    for (int kind = 0; kind < VERSION_KINDS; kind++)
        printf("%s %s%s", check_version_names[kind], run->members->versions[kind],
               kind + 1 < VERSION_KINDS ? "; " : "\n");
}

static void print_suspect(const check_suspect *one)
{
    printf("  %s: ", one->kind);
    if (one->rank >= 0)
        printf("rank %d%s%s", one->rank, *one->host ? " on " : "", one->host);
    else
        fputs("all hosts", stdout);
    if (*one->device && strcmp(one->device, ANY_DEVICE) != 0)
        printf(" (%s)", one->device);
    if (one->peer >= 0)
        printf(" %s rank %d on %s", strcmp(one->kind, "link") == 0 ? "to" : "with", one->peer,
               one->peer_host);
    printf(": %s\n", one->detail);
}

primuscomm_status check_print_text(const check_run *run)
{
    AUTO_FREE heat_map *map = NULL;
    ALLOCATE(map, 1);
    map->run = run;
    fill_map(map);
    print_summary(run);
    print_map(map);
    puts(run->suspects.count ? "\nSuspects:" : "\nNo suspects.");
    EACH (one, run->suspects)
        print_suspect(one);
    bool any = false;
    EACH (one, run->suspects)
        if (check_is_first_exclusion(run, one)) {
            /* The line is for pasting into a shell. */
            char name[TEXT_BYTES];
            check_plain_name(name, one->host);
            printf("%s%s", any ? "," : "\n--exclude=", name);
            any = true;
        }
    fputs(any ? "\n" : "", stdout);
    return PRIMUSCOMM_OK;
}
