#include "emulator.h"

#include "../kernels/all.h"

#include <string.h>

#define DEFINE_ENTRY(name, type, threads)                                                          \
    static void enter_##name(const void *arguments)                                                \
    {                                                                                              \
        name(*(const type *)arguments);                                                            \
    }
FOR_EACH_KERNEL(DEFINE_ENTRY)

#define DESCRIBE(name, type, threads) {#name, enter_##name, sizeof(type), threads},
static const emulated_kernel kernels[] = {FOR_EACH_KERNEL(DESCRIBE){0}};

const emulated_kernel *emulator_find(const char *name)
{
    const emulated_kernel *kernel = kernels;
    while (kernel->name && strcmp(kernel->name, name) != 0)
        kernel++;
    return kernel->name ? kernel : NULL;
}
