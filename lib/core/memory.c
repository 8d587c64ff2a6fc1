#include "core/memory.h"

#include <pthread.h>

struct pb_pool {
    pthread_mutex_t mutex;
    PB_LIST(void *) blocks;
    PB_LIST(void **) fields;
};

static void *checked(void *memory)
{
    if (!memory) {
        fputs("primusbuild: error: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *pb_alloc(size_t size)
{
    return checked(calloc(1, size ?: 1));
}

void *pb_resize(void *memory, size_t size)
{
    return checked(realloc(memory, size ?: 1));
}

void *pb_list_grow(void *items, size_t count, size_t item_size)
{
    bool full = (count & (count - 1)) == 0;
    return full ? pb_resize(items, (count ? 2 * count : 1) * item_size) : items;
}

pb_pool *pb_pool_new(void)
{
    pb_pool *pool = pb_alloc(sizeof *pool);
    pthread_mutex_init(&pool->mutex, NULL);
    return pool;
}

void pb_pool_free(pb_pool *pool)
{
    PB_EACH (field, pool->fields)
        free(**field);
    PB_EACH (block, pool->blocks)
        free(*block);
    free(pool->fields.items);
    free(pool->blocks.items);
    free(pool);
}

void *pb_pool_own(pb_pool *pool, void *memory)
{
    pthread_mutex_lock(&pool->mutex);
    PB_PUSH(pool->blocks, memory);
    pthread_mutex_unlock(&pool->mutex);
    return memory;
}

void pb_pool_own_field(pb_pool *pool, void *field)
{
    pthread_mutex_lock(&pool->mutex);
    PB_PUSH(pool->fields, field);
    pthread_mutex_unlock(&pool->mutex);
}
