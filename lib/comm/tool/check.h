/* What the parts of `comm check` share. Ranks are those of the group, unless they say otherwise. */
#pragma once

#include "tool.h"

enum { VERSION_KINDS = 4, TEXT_BYTES = 96 };

typedef struct {
    char versions[VERSION_KINDS][TEXT_BYTES];
    char transport[TEXT_BYTES]; /* to the first rank on another host */
} check_identity;

typedef struct {
    float gbps;     /* the best of its tries, or else its speed among its hosts' other ranks */
    uint16_t tries; /* with no other traffic on its hosts */
    bool corrupt;
    bool doubted; /* another pair of the same hosts is slow */
} check_pair;

typedef struct {
    const char *kind;
    int32_t rank, peer; /* at the launch; only a link has a peer, else it is -1 */
    char host[TEXT_BYTES], peer_host[TEXT_BYTES];
    char detail[ERROR_CAPACITY];
    bool excluded; /* whether `host` is */
} check_suspect;

typedef struct {
    const tool_options *options;
    primuscomm_group *group;
    int32_t ranks;
    check_identity *identities;
    check_pair *pairs;  /* [to, from] */
    double usual[2][2]; /* Gb/s [within a host, between hosts][in a crowd, alone] */
    check_suspect *suspects;
    size_t suspect_count;
} check_run;

static inline check_pair *check_pair_of(const check_run *run, int32_t from, int32_t to)
{
    return &run->pairs[(size_t)to * run->ranks + from];
}

static inline bool check_is_remote(const check_run *run, int32_t a, int32_t b)
{
    return primuscomm_host_number(run->group, a) != primuscomm_host_number(run->group, b);
}

static inline double check_usual_for(const check_run *run, int32_t from, int32_t to)
{
    return run->usual[check_is_remote(run, from, to)][check_pair_of(run, from, to)->tries > 0];
}

extern const char *const check_version_names[VERSION_KINDS];
void check_read_versions(check_identity *identity);

/* Fills in `pairs` and `usual` on every rank. */
primuscomm_status check_measure(check_run *run);
bool check_is_slow(const check_run *run, int32_t from, int32_t to);
primuscomm_status check_find_usual(check_run *run, bool alone);
/* Fills in `suspects`. */
primuscomm_status check_judge(check_run *run);

void check_print_text(const check_run *run);
void check_print_json(const check_run *run);
void check_print_failure(int32_t ranks, const char *error);
