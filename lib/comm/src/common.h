/*
 * Small helpers that all of libprimuscomm uses. AUTO_FREE and AUTO_CLOSE make a variable own its
 * memory or its file descriptor until the end of its scope.
 */
#pragma once

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define ROUND_UP(value, unit) (((value) + (unit)-1) / (unit) * (unit))

static inline void comm_free_pointer(void *pointer)
{
    free(*(void **)pointer);
}

static inline void comm_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

#define AUTO_FREE __attribute__((cleanup(comm_free_pointer)))
#define AUTO_CLOSE __attribute__((cleanup(comm_close)))

static inline double comm_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* Returns NULL for a variable that is unset or empty. */
static inline const char *comm_getenv(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}
