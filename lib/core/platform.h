/* The platforms that images are built for. Each is a static constant, so pointers can be
 * compared. */
#pragma once

#include "core/text.h"

typedef struct {
    const char *name;    /* linux/arm64 */
    const char *cpu;     /* arm64, as OCI and Debian say */
    const char *machine; /* aarch64, as `uname -m` and qemu say */
    const char *aliases;
    uint16_t elf_machine;
} pb_platform;

enum { PB_AMD64, PB_ARM64, PB_PLATFORM_COUNT };

extern const pb_platform pb_platforms[PB_PLATFORM_COUNT];

#if defined(__x86_64__)
#define PB_HOST_PLATFORM (&pb_platforms[PB_AMD64])
#elif defined(__aarch64__)
#define PB_HOST_PLATFORM (&pb_platforms[PB_ARM64])
#else
#error "primusbuild supports x86-64 and AArch64"
#endif

/* Returns the platform that OS/ARCH[/VARIANT], or a lone ARCH, names; or NULL. */
const pb_platform *pb_platform_find(const char *text);
/* The same, but any other text is a usage error. */
int pb_platform_parse(const char *text, const pb_platform **platform);

enum { PB_ELF_START_SIZE = 20 };

/* Returns the platform of an ELF file that starts with these bytes. It is NULL for other files, and
 * for the code of GPUs and of other CPUs. */
const pb_platform *pb_platform_of_elf(const void *start, size_t size);
const pb_platform *pb_platform_of_file(int fd);
