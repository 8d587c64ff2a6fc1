/* The real library, and the functions that only it can serve. */
#include "shim.h"

#include <dlfcn.h>
#include <stdio.h>

static void *library;
static bool forwards;

/* A framework's own copy is found by its name, even where it was loaded privately. */
static void find_library(void)
{
    const char *named = comm_setting(SETTING_NCCL_LIBRARY);
    const char *names[] = {"libnccl.so.2", "librccl.so.1", "librccl.so"};
    for (size_t i = 0; !named && !library && i < 2 * COUNT(names); i++)
        library = dlopen(names[i % COUNT(names)], RTLD_LAZY | (i < COUNT(names) ? RTLD_NOLOAD : 0));
    if (named && strcasecmp(named, "none") != 0 && !(library = dlopen(named, RTLD_LAZY)))
        fprintf(stderr, "primuscomm: warning: PRIMUSCOMM_NCCL_LIBRARY: %s\n", dlerror());
    /* It may be this library, under the real one's name. */
    Dl_info own, theirs;
    if (library && dladdr(dlsym(library, "ncclAllReduce"), &theirs) && dladdr(&library, &own) &&
        own.dli_fbase == theirs.dli_fbase)
        library = NULL;
}

void *shim_real(const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_library);
    return library ? dlsym(library, name) : NULL;
}

static void decide(void)
{
    primuscomm_device *device = NULL;
    forwards = shim_real("ncclAllReduce") &&
               (comm_setting(SETTING_NCCL_LIBRARY) ||
                primuscomm_device_open_current(&device) != PRIMUSCOMM_NO_GPU);
    primuscomm_device_close(device);
}

bool shim_forwards(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, decide);
    return forwards;
}

/* On x86-64 and AArch64, a function ignores extra arguments. */
#define WORDS                                                                                      \
    uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f, uintptr_t g,     \
        uintptr_t h, uintptr_t i, uintptr_t j, uintptr_t k

nccl_result shim_forward(const char *name, const uintptr_t *w)
{
    nccl_result (*function)(WORDS) = shim_forwards() ? shim_real(name) : NULL;
    return function ? function(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10])
                    : shim_refuse(name);
}

#define ONLY_FORWARDED(name)                                                                       \
    EXPORTED nccl_result name(WORDS)                                                               \
    {                                                                                              \
        return FORWARD(#name, a, b, c, d, e, f, g, h, i, j, k);                                    \
    }

#include "forwarded.inc"
/* RCCL has this one too. */
ONLY_FORWARDED(ncclAllToAllv)
