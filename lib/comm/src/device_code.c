/* Embeds the compiled kernels in the sections where other tools look, and reads their archs. */
#include "device_code.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define EMBED(symbol, section, alignment, file)                                                    \
    __asm__(".pushsection " section ", \"a\"\n"                                                    \
            ".balign " #alignment "\n" #symbol ":\n"                                               \
            ".incbin \"" file "\"\n"                                                               \
            ".popsection");                                                                        \
    extern const char(symbol)[] __attribute__((visibility("hidden")))

#ifdef HIP_CODE_FILE
EMBED(hip_code, ".hip_fatbin", 4096, HIP_CODE_FILE);
#else
static const char *const hip_code = NULL;
#endif

#ifdef CUDA_CODE_FILE
EMBED(cuda_code, ".nv_fatbin", 8, CUDA_CODE_FILE);
#else
static const char *const cuda_code = NULL;
#endif

const void *comm_device_code(primuscomm_backend backend)
{
    if (backend == PRIMUSCOMM_HIP)
        return hip_code;
    return backend == PRIMUSCOMM_CUDA ? cuda_code : NULL;
}

enum { LIST_CAPACITY = 2048 };
static char hip_archs[LIST_CAPACITY];
static char cuda_archs[LIST_CAPACITY];

static uint64_t little_endian(const char *at, int bytes)
{
    uint64_t value = 0;
    while (bytes-- > 0)
        value = value << 8 | (uint8_t)at[bytes];
    return value;
}

static void append(char *list, const char *arch, size_t length)
{
    size_t used = strlen(list);
    snprintf(list + used, LIST_CAPACITY - used, "%s%.*s", used ? " " : "", (int)length, arch);
}

/* After the magic and a count, each entry is an offset, a size, an id's length and that id. */
static void list_bundle(const char *bundle)
{
    static const char magic[] = "__CLANG_OFFLOAD_BUNDLE__";
    static const char triple[] = "amdgcn-amd-amdhsa--";
    enum { COUNT = 24, ENTRIES = 32, ENTRY_ID_LENGTH = 16, ENTRY_ID = 24 };
    if (memcmp(bundle, magic, strlen(magic)) != 0)
        return;
    const char *entry = bundle + ENTRIES;
    for (uint64_t left = little_endian(bundle + COUNT, 8); left > 0; left--) {
        size_t length = little_endian(entry + ENTRY_ID_LENGTH, 8);
        const char *found = memmem(entry + ENTRY_ID, length, triple, strlen(triple));
        entry += ENTRY_ID + length;
        if (found)
            append(hip_archs, found + strlen(triple), entry - found - strlen(triple));
    }
}

/* NVIDIA documents no layout; these offsets were read from the output of nvcc 13.0. */
static void list_fatbin(const char *fatbin)
{
    enum { BODY_SIZE = 8, BODY = 16 };
    enum { KIND = 0, HEADER_SIZE = 4, PAYLOAD_SIZE = 8, SM = 28, FLAGS = 40 };
    enum { KIND_PTX = 1, FLAG_ARCH_SPECIFIC = 0x100000, FLAG_FAMILY = 0x200000 };
    const char *entry = fatbin + BODY;
    const char *end = entry + little_endian(fatbin + BODY_SIZE, 8);
    while (entry < end) {
        uint64_t flags = little_endian(entry + FLAGS, 8);
        const char *suffix = flags & FLAG_ARCH_SPECIFIC ? "a" : flags & FLAG_FAMILY ? "f" : "";
        const char *kind = little_endian(entry + KIND, 2) == KIND_PTX ? "compute" : "sm";
        char arch[32];
        snprintf(arch, sizeof arch, "%s_%u%s", kind, (unsigned)little_endian(entry + SM, 4),
                 suffix);
        append(cuda_archs, arch, strlen(arch));
        entry += little_endian(entry + HEADER_SIZE, 4) + little_endian(entry + PAYLOAD_SIZE, 8);
    }
}

static void list_archs(void)
{
    const char *bundle = comm_device_code(PRIMUSCOMM_HIP);
    const char *fatbin = comm_device_code(PRIMUSCOMM_CUDA);
    if (bundle)
        list_bundle(bundle);
    if (fatbin)
        list_fatbin(fatbin);
}

const char *primuscomm_archs(primuscomm_backend backend)
{
    static pthread_once_t listed = PTHREAD_ONCE_INIT;
    pthread_once(&listed, list_archs);
    if (backend == PRIMUSCOMM_HIP)
        return hip_archs;
    return backend == PRIMUSCOMM_CUDA ? cuda_archs : "";
}
