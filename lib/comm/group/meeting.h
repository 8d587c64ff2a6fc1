/* Where and with whom a rank is to meet. */
#pragma once

#include "group.h"
#include "keyed_hash.h"

#include <netinet/in.h>

enum { MEETING_ADDRESSES = 6 };

typedef struct {
    comm_key key;
    struct in6_addr addresses[MEETING_ADDRESSES]; /* IPv4 ones are mapped */
    uint16_t address_count;
    uint16_t port, port_count; /* rank 0 takes the first that is free */
} comm_place;

typedef struct {
    comm_place place;
    int32_t rank, size;
    int listener; /* at rank 0; -1 if it has yet to be opened */
    bool without_absent, from_launcher;
} comm_meeting;

primuscomm_status comm_meeting_from_launcher(comm_meeting *meeting);
primuscomm_status comm_meeting_from_id(const primuscomm_join_options *options,
                                       comm_meeting *meeting);
/* Sets the name of the host that Slurm gives this task to, if it says. */
bool comm_slurm_host_of(int32_t task, char *name, size_t capacity);

/* These take a group with its own card, and fill in the links and the other cards. */
primuscomm_status comm_meeting_host(comm_meeting *meeting, primuscomm_group *group);
primuscomm_status comm_meeting_attend(const comm_meeting *meeting, primuscomm_group *group);

/* The handshake. Each side proves that it has the key by signing the other's nonce. */
#define GREETING_MAGIC "primuscomm 1"

typedef struct {
    char magic[16];
    uint64_t nonce;
} comm_greeting;

typedef struct {
    uint64_t host_nonce, nonce;
    int32_t rank, size;
    comm_card card;
    uint64_t signature; /* of all before it */
} comm_hello;

static inline uint64_t comm_sign_hello(comm_key key, const comm_hello *hello)
{
    return comm_keyed_hash(key, hello, offsetof(comm_hello, signature));
}

static inline uint64_t comm_sign_nonce(comm_key key, uint64_t nonce)
{
    return comm_keyed_hash(key, &nonce, sizeof nonce);
}
