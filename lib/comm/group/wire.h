/*
 * TCP with deadlines, for the rendezvous and for the monitor's frames.
 *
 * A function that returns a bool sets errno when it fails. The caller closes a returned socket.
 * Nothing here locks, so threads that write to one socket must take turns.
 */
#pragma once

#include "rendezvous.h"

uint64_t comm_random(void);
/* Returns a socket, or -1. Port 0 is any, and is filled in. */
int comm_listen(bool loopback_only, uint16_t *port);
int comm_connect(const struct in6_addr *address, uint16_t port, double deadline);
/* Turns on TCP_NODELAY, and keepalives that detect a host that has vanished. */
void comm_tune_link(int fd);
/* Adds an IPv4 or routable IPv6 address, if there is room. */
void comm_endpoint_add(comm_endpoint *endpoint, const struct sockaddr *address);

bool comm_write_all(int fd, const void *data, size_t bytes, double deadline);
bool comm_read_all(int fd, void *data, size_t bytes, double deadline);

typedef enum {
    FRAME_DATA,
    FRAME_LEAVE,
    FRAME_FAILURE,
    FRAME_TIMED_OUT,
    FRAME_STALL_QUERY,
    FRAME_STALL_REPLY
} comm_frame_kind;

typedef struct {
    uint32_t kind;
    int32_t number; /* a rank, or a failure's status */
    uint64_t bytes; /* that follow */
} comm_frame;

bool comm_write_frame(int fd, comm_frame_kind kind, int32_t number, const void *data, size_t bytes,
                      double deadline);
/* Reads a frame's head. A failure's text goes to `text`, of ERROR_CAPACITY. */
bool comm_read_frame(int fd, comm_frame *frame, char *text, double deadline);
