/*
 * The data that the parts of `comm check` share.
 *
 * Rank 0 owns the one check_run, and frees it with check_run_free. It schedules each round,
 * collects what the ranks measure, and diagnoses the faults. The run borrows its options, peer info
 * and peers. A rank is a rank of the group, unless it is called a launch rank.
 */
#pragma once

#include "../group/group.h"
#include "../tool/tool.h"

enum { VERSION_KINDS = 4, TEXT_BYTES = 96, NOTE_BYTES = 256, INVENTORY_BYTES = 2048 };
enum { MAX_RAILS = 32, MAX_GPUS = 16, DEVICE_BYTES = 48 };

/* The one rail of a host where no variable selects any. UCX then chooses. */
#define ANY_DEVICE "any"

/* What a rank reports about itself. */
typedef struct {
    char versions[VERSION_KINDS][TEXT_BYTES];
    char inventory[INVENTORY_BYTES]; /* lines of NAME=VALUE */
    int32_t device_count, gpu_count;
    char devices[MAX_RAILS][DEVICE_BYTES];              /* of the network */
    char gpus[MAX_GPUS][DEVICE_BYTES];                  /* PCI addresses */
    char device_note[NOTE_BYTES], gpu_note[NOTE_BYTES]; /* why there are none, or not all */
} check_member;

enum { RECEIVES, SENDS };

/* One direction between two ranks on one rail. */
typedef struct {
    int32_t ranks[2]; /* [RECEIVES or SENDS] */
    int32_t next[2];  /* one more than the index of that rank's next pair; 0 ends the list */
    int32_t rail;
    float gbps; /* the best of its tries; 0 if no data have passed */
    uint8_t tries;
    bool corrupt;
} check_pair;

/* One direction of one rank on one rail. */
typedef struct {
    int32_t first; /* as check_pair.next */
    int32_t pairs, slow, confirmed;
    int32_t queued; /* retests in this pass */
    bool blamed, has_reference_pairs;
} check_end;

/* The devices that talk to each other, one on each host. The last rail is shared memory. */
typedef struct {
    char name[DEVICE_BYTES];
    char transport[TEXT_BYTES], first_error[NOTE_BYTES]; /* as a rank has first reported them */
    int8_t *devices; /* [ranks]: an index into the member's, or -1 for a rank that takes no part */
    check_end (*ends)[2];
    float usual;
    bool all_slow;
} check_rail;

typedef enum { GPU_MEMORY, GPU_ARITHMETIC, GPU_FROM_HOST, GPU_TO_HOST, GPU_TO_PEER } check_gpu_test;
enum { GPU_TESTS = GPU_TO_PEER + MAX_GPUS };

typedef struct {
    int32_t rank, number;
    char model[TEXT_BYTES], error[NOTE_BYTES];
    bool lacks_code;
    float speeds[GPU_TESTS]; /* GB/s, or GFLOP/s for arithmetic; 0 if it was not measured */
    bool corrupt[GPU_TESTS];
} check_gpu;

typedef struct {
    const char *kind;
    int32_t rank, peer; /* launch ranks; -1 if none is to blame, or there is no peer */
    char host[TEXT_BYTES], peer_host[TEXT_BYTES];
    char device[DEVICE_BYTES];
    char detail[2 * NOTE_BYTES];
    bool excluded; /* whether jobs should exclude `host` */
} check_suspect;

typedef struct check_run check_run;
struct check_run {
    const tool_options *options;
    int32_t ranks, hosts, launch_size;
    const comm_peer_info *peer_info;
    const comm_peer *peers;
    int32_t *leaders; /* [hosts]: the first rank of each, which measures its rails */
    check_member *members;
    bool *lost; /* [ranks]: it has stopped answering */

    int32_t rail_count; /* without shared memory */
    check_rail rails[MAX_RAILS + 1];
    LIST(check_pair) pairs;
    LIST(check_gpu) gpus;
    LIST(check_suspect) suspects;
    int32_t rounds;

    /* Measures these pairs side by side, and gives each result to check_record. */
    void (*measure)(check_run *run, check_pair *const *round, size_t count);
    void *context;
};

static inline int32_t check_host_of(const check_run *run, int32_t rank)
{
    return run->peers[rank].host_number;
}

static inline const char *check_device_of(const check_run *run, int32_t rail, int32_t rank)
{
    return rail == run->rail_count ? "shm"
                                   : run->members[rank].devices[run->rails[rail].devices[rank]];
}

#define EACH_PAIR_OF(pair, run, rail, rank, side)                                                  \
    for (check_pair * (pair) = check_pair_at(run, (run)->rails[rail].ends[rank][side].first);      \
         (pair); (pair) = check_pair_at(run, (pair)->next[side]))

static inline check_pair *check_pair_at(const check_run *run, int32_t link)
{
    return link ? &run->pairs.items[link - 1] : NULL;
}

/* run.c. It takes a run with its ranks, peer info and peers, and allocates the rest. */
primuscomm_status check_run_begin(check_run *run);
void check_run_free(check_run *run);
/* `rank` and `peer` may be -1. The result lasts until the next suspect is added. */
__attribute__((format(printf, 6, 7))) check_suspect *
check_add_suspect(check_run *run, const char *kind, int32_t rank, int32_t peer, const char *device,
                  const char *format, ...);
/* The index of the most common value. Of equally common ones it takes the greatest, or the first.
 */
size_t check_most_common(const char *const *values, size_t count, bool greatest, size_t *how_many);
/* Sorts the values. */
float check_quantile(float *values, size_t count, double share);

/* devices.c and rails.c */
void check_read_devices(check_member *member);
primuscomm_status check_match_rails(check_run *run);

/* schedule.c */
primuscomm_status check_measure_network(check_run *run);
void check_record(check_pair *pair, float gbps, bool corrupt);

/* diagnose_network.c */
bool check_is_measured(const check_run *run, const check_pair *pair);
bool check_is_slow(const check_run *run, const check_pair *pair);
bool check_is_confirmed(const check_pair *pair);
bool check_is_explained(const check_run *run, const check_pair *pair);
/* Finds each rail's usual speed, and the ends that are to blame, from what is known so far. */
primuscomm_status check_find_slow_ends(check_run *run);
void check_diagnose_network(check_run *run);

/* versions.c and inventory.c */
extern const char *const check_version_names[VERSION_KINDS];
void check_read_versions(check_member *member, bool uses_ucx);
primuscomm_status check_compare_members(check_run *run);

/* gpu_tests.c. `results` has room for the member's GPUs. */
void check_read_gpus(check_member *member);
void check_test_gpus(const check_member *member, size_t bytes, check_gpu *results);

/* diagnose_gpus.c */
extern const char *const check_gpu_test_names[GPU_TO_PEER];
/* Sets the flag of each rank that has a slow GPU. With NULL it names the suspects instead. */
primuscomm_status check_diagnose_gpus(check_run *run, bool *slow_ranks);

/* print_text.c, print_json.c and print_metrics.c. A `host` of -1 is all of them. */
primuscomm_status check_print_text(const check_run *run);
void check_print_json(FILE *stream, const check_run *run, int32_t host);
void check_print_failure(int32_t ranks, const char *error);
void check_print_metrics(FILE *stream, const check_run *run, int32_t host);
bool check_is_first_exclusion(const check_run *run, const check_suspect *suspect);
/* Whether the suspect belongs in that host's results. */
bool check_concerns(const check_run *run, const check_suspect *suspect, int32_t host);
/* Copies a host's name with only what is safe in a shell and in a file's name. */
void check_plain_name(char *plain, const char *host);
