/* Passes blocks of memory from one producer thread to one consumer thread without copying them. The
 * producer owns each block, and must not change it until the consumer has given it back. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    const void *data;
    size_t size; /* 0 while nothing is lent */
    bool taken, closed;
} pb_relay;

#define PB_RELAY_INITIALIZER ((pb_relay){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER})

/* Waits until the previous block has been given back, so two alternating buffers are enough.
 * Returns false once the relay is closed. */
bool pb_relay_lend(pb_relay *relay, const void *data, size_t size);
/* Gives the previous block back, waits for the next, and returns its size. Returns 0 when the relay
 * is closed and no block is left. */
size_t pb_relay_borrow(pb_relay *relay, const void **data);
/* Either thread may close the relay. */
void pb_relay_close(pb_relay *relay);
