#include "core/relay.h"

bool pb_relay_lend(pb_relay *relay, const void *data, size_t size)
{
    pthread_mutex_lock(&relay->mutex);
    while (relay->size && !relay->closed)
        pthread_cond_wait(&relay->changed, &relay->mutex);
    bool open = !relay->closed;
    if (open) {
        relay->data = data;
        relay->size = size;
        pthread_cond_signal(&relay->changed);
    }
    pthread_mutex_unlock(&relay->mutex);
    return open;
}

size_t pb_relay_borrow(pb_relay *relay, const void **data)
{
    pthread_mutex_lock(&relay->mutex);
    if (relay->taken) {
        relay->size = 0;
        pthread_cond_signal(&relay->changed);
    }
    while (!relay->size && !relay->closed)
        pthread_cond_wait(&relay->changed, &relay->mutex);
    size_t size = relay->size;
    relay->taken = size;
    *data = relay->data;
    pthread_mutex_unlock(&relay->mutex);
    return size;
}

void pb_relay_close(pb_relay *relay)
{
    pthread_mutex_lock(&relay->mutex);
    relay->closed = true;
    pthread_cond_broadcast(&relay->changed);
    pthread_mutex_unlock(&relay->mutex);
}
