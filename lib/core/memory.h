/* Allocation, scope-bound ownership and growable lists. Running out of memory aborts. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PB_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PB_MIN(a, b) ((a) < (b) ? (a) : (b))
#define PB_MAX(a, b) ((a) > (b) ? (a) : (b))

/* Declares a variable that TYPE_release() is called on when it leaves scope. */
#define PB_AUTO(type) __attribute__((cleanup(type##_release))) type
#define PB_AUTO_FREE __attribute__((cleanup(pb_free_pointer)))
#define PB_AUTO_CLOSE __attribute__((cleanup(pb_close_descriptor)))
/* For a library's object: PB_DEFINE_CLEANUP(T, free_T) once, then PB_OWNED(T) *x = NULL. */
#define PB_OWNED(type) __attribute__((cleanup(type##_cleanup))) type
#define PB_DEFINE_CLEANUP(type, destroy)                                                           \
    static inline void type##_cleanup(__typeof__(type) **object)                                   \
    {                                                                                              \
        if (*object)                                                                               \
            destroy(*object);                                                                      \
    }

/* Moves a pointer out of its variable. */
#define PB_STEAL(pointer)                                                                          \
    ({                                                                                             \
        __auto_type stolen_ = (pointer);                                                           \
        (pointer) = NULL;                                                                          \
        stolen_;                                                                                   \
    })

static inline void pb_free_pointer(void *pointer)
{
    free(*(void **)pointer);
}

static inline void pb_close_descriptor(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

static inline int pb_steal_descriptor(int *fd)
{
    int stolen = *fd;
    *fd = -1;
    return stolen;
}

__attribute__((returns_nonnull)) void *pb_alloc(size_t size); /* zeroed */
__attribute__((returns_nonnull)) void *pb_resize(void *memory, size_t size);

#define PB_LIST(type)                                                                              \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count;                                                                              \
    }

/* Capacity is the next power of two, so a list needs no field for it. */
__attribute__((returns_nonnull)) void *pb_list_grow(void *items, size_t count, size_t item_size);

#define PB_PUSH(list, ...)                                                                         \
    ((list).items = pb_list_grow((list).items, (list).count, sizeof *(list).items),                \
     (list).items[(list).count] = (__VA_ARGS__), (void)(list).count++)

#define PB_EACH(item, list)                                                                        \
    for (__typeof__(*(list).items) *(item) = (list).items;                                         \
         (item) && (item) < (list).items + (list).count; (item)++)

/* An arena that owns what lives as long as a recipe or a build. Threads may share it. */
typedef struct pb_pool pb_pool;

pb_pool *pb_pool_new(void);
void pb_pool_free(pb_pool *pool);
/* Hands `memory` (which may be NULL) to the pool, and returns it. */
void *pb_pool_own(pb_pool *pool, void *memory);
/* Frees whatever `*field` points to when the pool is freed; for lists inside pooled objects. */
void pb_pool_own_field(pb_pool *pool, void *field);
PB_DEFINE_CLEANUP(pb_pool, pb_pool_free)

#define PB_POOL_NEW(pool, type) ((type *)pb_pool_own(pool, pb_alloc(sizeof(type))))
/* Gives `list` `length` zeroed items, which the pool owns. Do not use PB_PUSH on that list. */
#define PB_POOL_LIST(pool, list, length)                                                           \
    ((list).count = (length),                                                                      \
     (list).items = pb_pool_own(pool, pb_alloc((list).count * sizeof *(list).items)))
