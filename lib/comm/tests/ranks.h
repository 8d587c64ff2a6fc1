/* Runs a function in one process for each rank. Their rendezvous is on loopback. */
#pragma once

#include "testing.h"

#include <stdio.h>

typedef struct {
    int ranks;
    int hosts; /* they differ in name alone, and so talk through UCX; 0 is one */
    bool gpu;  /* the fake one */
} cluster;

typedef struct {
    primuscomm_group *group;
    int32_t rank, size;
    primuscomm_queue queue;
} member;

/* cmocka's assertions do not reach across a fork. */
#define EXPECT(condition)                                                                          \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: rank %s: %s; last error: %s\n", __FILE__, __LINE__,            \
                    getenv("RANK"), #condition, primuscomm_last_error());                          \
            _exit(1);                                                                              \
        }                                                                                          \
    } while (0)
#define EXPECT_OK(call) EXPECT((call) == PRIMUSCOMM_OK)
#define EXPECT_FAILS(call, status, text)                                                           \
    EXPECT((call) == (status) && strstr(primuscomm_last_error(), text))

/* Sets the launcher's variables, and leaves the join to `body`. */
void start_ranks(cluster shape, void (*body)(int rank));
/* Joins and leaves around `body`. */
void run_ranks(cluster shape, void (*body)(member *self));

/* A copy on the member's device, and back. Both last until the process ends. */
void *on_device(const member *self, const void *data, size_t bytes);
void *on_host(const member *self, const void *data, size_t bytes);
void *zeros(size_t bytes);
uint64_t random_bits(uint64_t a, uint64_t b);
