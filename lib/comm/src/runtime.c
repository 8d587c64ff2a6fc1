#include "runtime.h"

#include "error.h"

#include <dlfcn.h>
#include <string.h>

static void *open_library(const char *const *libraries)
{
    /* A framework may have loaded its own copy, whose streams are not valid in any other copy. */
    for (const char *const *name = libraries; *name; name++) {
        void *library = dlopen(*name, RTLD_NOW | RTLD_NOLOAD);
        if (library)
            return library;
    }
    for (const char *const *name = libraries; *name; name++) {
        void *library = dlopen(*name, RTLD_NOW);
        if (library)
            return library;
        /* An error that does not start with the library's name is about one of its dependencies. */
        const char *reason = dlerror();
        if (name == libraries || strncmp(reason, *name, strlen(*name)) != 0)
            primuscomm_set_error("no runtime: %s", reason);
    }
    return NULL;
}

primuscomm_status comm_runtime_load(comm_runtime *runtime, const char *const *libraries,
                                    const comm_symbol *symbols)
{
    void *library = open_library(libraries);
    if (!library)
        return PRIMUSCOMM_NO_GPU;
    for (const comm_symbol *symbol = symbols; symbol->name; symbol++) {
        void *address = dlsym(library, symbol->name);
        if (!address)
            return FAIL(PRIMUSCOMM_DRIVER_ERROR, "the runtime is too old: %s", dlerror());
        memcpy((char *)runtime + symbol->offset, &address, sizeof address);
    }
    return PRIMUSCOMM_OK;
}
