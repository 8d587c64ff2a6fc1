/* Lends blocks from one thread to another, without copying them. */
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

/* Waits until the block before has come back, so two buffers in turn are enough. False once the
 * relay is closed. */
bool pb_relay_lend(pb_relay *relay, const void *data, size_t size);
/* Gives the last block back, and waits for the next. 0 when it is closed and none is left. */
size_t pb_relay_borrow(pb_relay *relay, const void **data);
/* Either side may. */
void pb_relay_close(pb_relay *relay);
