#include "core/platform.h"

#include <elf.h>

const pb_platform pb_platforms[] = {
    [PB_AMD64] = {"linux/amd64", "amd64", "x86_64", "amd64 amd64/v1 x86_64 x86-64", EM_X86_64},
    [PB_ARM64] = {"linux/arm64", "arm64", "aarch64", "arm64 arm64/v8 aarch64", EM_AARCH64},
};

const pb_platform *pb_platform_find(const char *text)
{
    if (strcasecmp(text, "linux") == 0)
        return PB_HOST_PLATFORM;
    const char *arch = strncasecmp(text, "linux/", strlen("linux/")) ? text : strchr(text, '/') + 1;
    for (size_t i = 0; i < PB_PLATFORM_COUNT; i++) {
        PB_AUTO(pb_strings) aliases = pb_split(pb_platforms[i].aliases, " ");
        PB_EACH (alias, aliases)
            if (strcasecmp(*alias, arch) == 0)
                return &pb_platforms[i];
    }
    return NULL;
}

int pb_platform_parse(const char *text, const pb_platform **platform)
{
    if ((*platform = pb_platform_find(text)))
        return 0;
    return pb_fail_usage(
        "the platform \"%s\" is not supported; this host builds for linux/amd64 and linux/arm64",
        text);
}

const pb_platform *pb_platform_of_elf(const void *start, size_t size)
{
    const uint8_t *bytes = start;
    if (size < PB_ELF_START_SIZE || memcmp(bytes, ELFMAG, SELFMAG) != 0)
        return NULL;
    for (size_t i = 0; i < PB_PLATFORM_COUNT; i++)
        if ((bytes[18] | bytes[19] << 8) == pb_platforms[i].elf_machine)
            return &pb_platforms[i];
    return NULL;
}

const pb_platform *pb_platform_of_file(int fd)
{
    uint8_t start[PB_ELF_START_SIZE];
    ssize_t size = pread(fd, start, sizeof start, 0);
    return size < 0 ? NULL : pb_platform_of_elf(start, size);
}
