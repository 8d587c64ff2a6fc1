/*
 * Times one direction of one pair, with verified data. A failure ends only that measurement.
 *
 * A channel borrows its group and its port. A port's address is borrowed from the port, until that
 * is renewed or closed.
 */
#pragma once

#include "check.h"

typedef struct check_port check_port;

/* The path to one peer: through a port, or through shared memory if `port` is NULL. */
typedef struct {
    primuscomm_group *group;
    check_port *port;
    int32_t peer;
    uint32_t round;      /* a tag that filters out the messages of a failed round */
    double wait_seconds; /* seconds for each message */
} check_channel;

typedef struct {
    uint64_t *words;
    size_t largest;
} check_buffer;

primuscomm_status check_serve(const check_channel *channel, const check_buffer *buffer);
primuscomm_status check_time(const check_channel *channel, const check_buffer *buffer, float *gbps,
                             bool *corrupt);

/* These write the test pattern, and check for it. */
void check_fill_pattern(uint64_t *words, size_t bytes, uint64_t salt);
bool check_has_pattern(const uint64_t *words, size_t bytes, uint64_t salt);
/* Pauses a wait in which nothing has moved since the time `since`. */
void check_pause(const check_channel *channel, double since);

/* ucx_port.c: UCX on one device. The caller closes a port, after a failure too. */
primuscomm_status check_port_open(const char *device, check_port **port);
/* Takes NULL. */
void check_port_close(check_port *port);
/* Drops all connections, which a failure leaves in doubt. The port then has another address. */
primuscomm_status check_port_renew(check_port *port);
comm_buffer check_port_address(const check_port *port);
/* Chooses the peer of the transfers that follow. */
primuscomm_status check_port_connect(check_port *port, comm_buffer address);
void check_port_describe(check_port *port, char *transport, size_t capacity);
/* Does up to two transfers side by side. */
primuscomm_status check_port_exchange(const check_channel *channel,
                                      const primuscomm_transfer *transfers, size_t count);
