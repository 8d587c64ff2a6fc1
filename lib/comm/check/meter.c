/* The receiver requests and times each message, so the hosts' clocks need not agree. */
#include "meter.h"

#include "../group/transport.h"

enum { FIRST_BYTES = 256 << 10, REPEATS = 2 };
/* Messages grow until one takes this long, so a slow link costs little more than a fast one. */
#define ENOUGH_SECONDS 0.02
#define LONG_SECONDS 0.2
#define SPIN_SECONDS 0.002

typedef struct {
    uint64_t bytes, salt; /* no bytes: the end */
} request;

static uint64_t word_at(uint64_t salt, size_t index)
{
    return (index + salt) * 0x9e3779b97f4a7c15;
}

void check_fill_pattern(uint64_t *words, size_t bytes, uint64_t salt)
{
    for (size_t i = 0; i < bytes / sizeof *words; i++)
        words[i] = word_at(salt, i);
}

bool check_has_pattern(const uint64_t *words, size_t bytes, uint64_t salt)
{
    uint64_t difference = 0;
    for (size_t i = 0; i < bytes / sizeof *words; i++)
        difference |= words[i] ^ word_at(salt, i);
    return !difference;
}

void check_pause(const check_channel *channel, double since)
{
    double idle = comm_now() - since;
    /* If there are more ranks than cores, an idle rank sleeps, so that busy ranks can run. */
    if (idle < SPIN_SECONDS && (channel->group->spin_limit || !channel->port))
        sched_yield();
    else
        usleep((useconds_t)(MIN(idle / (channel->group->spin_limit ? 50 : 2), 0.001) * 1e6));
}

static primuscomm_status exchange_in_host(const check_channel *channel,
                                          const primuscomm_transfer *transfers, size_t count)
{
    comm_progress progress[2] = {{LANE_CALLS}, {LANE_CALLS, .done = count < 2}};
    for (double since = comm_now(); !progress[0].done || !progress[1].done;) {
        bool moved = false;
        for (size_t i = 0; i < count; i++)
            TRY(comm_advance(channel->group, &transfers[i], &progress[i], &moved));
        if (moved)
            since = comm_now();
        else if (comm_now() - since > channel->wait_seconds)
            return FAIL(PRIMUSCOMM_TIMED_OUT, "nothing has come for %g s", channel->wait_seconds);
        else
            check_pause(channel, since);
    }
    return PRIMUSCOMM_OK;
}

static primuscomm_status exchange(const check_channel *channel,
                                  const primuscomm_transfer *transfers, size_t count)
{
    return (channel->port ? check_port_exchange : exchange_in_host)(channel, transfers, count);
}

static primuscomm_status move(const check_channel *channel, void *data, size_t bytes, bool sends)
{
    return exchange(channel, &(primuscomm_transfer){data, bytes, channel->peer, sends}, 1);
}

primuscomm_status check_serve(const check_channel *channel, const check_buffer *buffer)
{
    for (request asked;;) {
        TRY(move(channel, &asked, sizeof asked, RECEIVES));
        if (!asked.bytes)
            return PRIMUSCOMM_OK;
        REQUIRE(asked.bytes <= buffer->largest, "the ranks are given different --bytes");
        check_fill_pattern(buffer->words, asked.bytes, asked.salt);
        TRY(move(channel, NULL, 0, SENDS));
        TRY(move(channel, NULL, 0, RECEIVES));
        TRY(move(channel, buffer->words, asked.bytes, SENDS));
    }
}

/* Making and checking the data are outside the time. */
static primuscomm_status fetch(const check_channel *channel, uint64_t *words, size_t bytes,
                               double *seconds, bool *corrupt)
{
    request asked = {bytes, (uint64_t)(comm_now() * 1e9)};
    TRY(move(channel, &asked, sizeof asked, SENDS));
    TRY(move(channel, NULL, 0, RECEIVES));
    primuscomm_transfer both[] = {{words, bytes, channel->peer, RECEIVES},
                                  {NULL, 0, channel->peer, SENDS}};
    double began = comm_now();
    TRY(exchange(channel, both, COUNT(both)));
    *seconds = comm_now() - began;
    *corrupt |= !check_has_pattern(words, bytes, asked.salt);
    return PRIMUSCOMM_OK;
}

primuscomm_status check_time(const check_channel *channel, const check_buffer *buffer, float *gbps,
                             bool *corrupt)
{
    size_t bytes = MIN(FIRST_BYTES, buffer->largest);
    /* Only the last size counts: a link may let a short burst pass at full speed. */
    double least = 0;
    for (int repeats = 0; repeats < REPEATS && least < LONG_SECONDS; repeats++) {
        double seconds;
        TRY(fetch(channel, buffer->words, bytes, &seconds, corrupt));
        least = repeats ? MIN(least, seconds) : seconds;
        if (seconds < ENOUGH_SECONDS && bytes < buffer->largest) {
            bytes = MIN(4 * bytes, buffer->largest);
            repeats = -1;
        }
    }
    *gbps = (float)((double)bytes * 8e-9 / least);
    return move(channel, &(request){0}, sizeof(request), SENDS);
}
