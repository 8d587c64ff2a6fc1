/* A run's tables, its list of suspects, and the statistics that the diagnoses share. */
#include "check.h"

#include <ctype.h>
#include <stdarg.h>

enum { SUSPECT_LIMIT = 4096 };

primuscomm_status check_run_begin(check_run *run)
{
    ALLOCATE(run->leaders, run->ranks);
    ALLOCATE(run->members, run->ranks);
    ALLOCATE(run->lost, run->ranks);
    ALLOCATE(run->suspects.items, SUSPECT_LIMIT);
    for (int32_t rank = 0; rank < run->ranks; rank++)
        if (check_host_of(run, rank) == run->hosts)
            run->leaders[run->hosts++] = rank;
    return PRIMUSCOMM_OK;
}

void check_run_free(check_run *run)
{
    for (check_rail *rail = run->rails; rail <= run->rails + MAX_RAILS; rail++) {
        free(rail->devices);
        free(rail->ends);
    }
    void *owned[] = {run->leaders,     run->members,    run->lost,
                     run->pairs.items, run->gpus.items, run->suspects.items};
    for (size_t i = 0; i < COUNT(owned); i++)
        free(owned[i]);
}

static int32_t name_rank(const check_run *run, int32_t rank, char *host)
{
    if (rank < 0)
        return -1;
    snprintf(host, TEXT_BYTES, "%s", run->peer_info[rank].host_name);
    return run->peer_info[rank].launch_rank;
}

check_suspect *check_add_suspect(check_run *run, const char *kind, int32_t rank, int32_t peer,
                                 const char *device, const char *format, ...)
{
    run->suspects.count += run->suspects.count < SUSPECT_LIMIT;
    check_suspect *suspect = &run->suspects.items[run->suspects.count - 1];
    if (run->suspects.count == SUSPECT_LIMIT) {
        *suspect =
            (check_suspect){"failure", -1, -1, .detail = "there are more suspects than these"};
        static check_suspect unlisted;
        suspect = &unlisted;
    }
    *suspect = (check_suspect){kind, .excluded = rank >= 0};
    suspect->rank = name_rank(run, rank, suspect->host);
    suspect->peer = name_rank(run, peer, suspect->peer_host);
    snprintf(suspect->device, sizeof suspect->device, "%s", device);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(suspect->detail, sizeof suspect->detail, format, arguments);
    va_end(arguments);
    return suspect;
}

bool check_is_first_exclusion(const check_run *run, const check_suspect *suspect)
{
    for (const check_suspect *one = run->suspects.items; one < suspect; one++)
        if (one->excluded && strcmp(one->host, suspect->host) == 0)
            return false;
    return suspect->excluded;
}

bool check_concerns(const check_run *run, const check_suspect *suspect, int32_t host)
{
    if (host < 0 || suspect->rank < 0)
        return true;
    const char *name = run->peer_info[run->leaders[host]].host_name;
    return strcmp(suspect->host, name) == 0 || strcmp(suspect->peer_host, name) == 0;
}

void check_plain_name(char *plain, const char *host)
{
    for (; *host; host++)
        *plain++ = isalnum((unsigned char)*host) || strchr("._-", *host) ? *host : '_';
    *plain = '\0';
}

size_t check_most_common(const char *const *values, size_t count, bool greatest, size_t *how_many)
{
    size_t best = 0;
    *how_many = 0;
    for (size_t i = 0; i < count && *how_many <= count / 2; i++) {
        size_t same = 0;
        for (size_t other = i; other < count; other++)
            same += strcmp(values[i], values[other]) == 0;
        if (same > *how_many ||
            (same == *how_many && greatest && strverscmp(values[i], values[best]) > 0)) {
            best = i;
            *how_many = same;
        }
    }
    return best;
}

static int compare_floats(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

float check_quantile(float *values, size_t count, double share)
{
    qsort(values, count, sizeof *values, compare_floats);
    return count ? values[(size_t)((double)count * share)] : 0;
}
