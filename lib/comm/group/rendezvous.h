/*
 * The rendezvous: every rank connects to rank 0 over TCP, and gets the peer info of all ranks.
 *
 * The joining thread owns the comm_rendezvous, and closes its listener. The connections that result
 * belong to the group, as its `links`.
 */
#pragma once

#include "group.h"
#include "keyed_hash.h"

#include <netinet/in.h>

enum { ENDPOINT_ADDRESSES = 6 };

typedef struct {
    comm_key key;
    struct in6_addr addresses[ENDPOINT_ADDRESSES]; /* IPv4 ones are mapped */
    uint16_t address_count;
    uint16_t port, port_count; /* rank 0 takes the first that is free */
} comm_endpoint;

typedef struct {
    comm_endpoint endpoint;
    int32_t rank, size;
    int listener; /* at rank 0; -1 if it has yet to be opened */
    bool without_absent, from_launcher;
} comm_rendezvous;

primuscomm_status comm_rendezvous_from_launcher(comm_rendezvous *rendezvous);
primuscomm_status comm_rendezvous_from_id(const primuscomm_join_options *options,
                                          comm_rendezvous *rendezvous);
/* Writes the name of the host on which Slurm runs this task. Returns false if Slurm does not
 * say. */
bool comm_slurm_host_of(int32_t task, char *name, size_t capacity);

/* Rank 0 serves, and the other ranks connect. The group must hold this rank's peer info. Both fill
 * in its links and the peer info of the other ranks. */
primuscomm_status comm_rendezvous_serve(comm_rendezvous *rendezvous, primuscomm_group *group);
primuscomm_status comm_rendezvous_connect(const comm_rendezvous *rendezvous,
                                          primuscomm_group *group);

/* The handshake. Each side proves that it has the key by signing the other's nonce. */
#define GREETING_MAGIC "primuscomm 1"

typedef struct {
    char magic[16];
    uint64_t nonce;
} comm_greeting;

typedef struct {
    uint64_t server_nonce, nonce;
    int32_t rank, size;
    comm_peer_info info;
    uint64_t signature; /* of the fields before it */
} comm_hello;

static inline uint64_t comm_sign_hello(comm_key key, const comm_hello *hello)
{
    return comm_keyed_hash(key, hello, offsetof(comm_hello, signature));
}

static inline uint64_t comm_sign_nonce(comm_key key, uint64_t nonce)
{
    return comm_keyed_hash(key, &nonce, sizeof nonce);
}
