/* What should be the same on every rank. */
#include "../group/keyed_hash.h"
#include "check.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>

const char *const check_version_names[] = {"image", "driver", "library", "ucx"};

static void add_file(comm_key *sum, const char *path)
{
    char block[64 << 10];
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    for (ssize_t size; (size = read(fd, block, sizeof block)) > 0;)
        sum->words[0] = comm_keyed_hash(*sum, block, size);
}

/* A container cannot see its image's digest, so a hash of its build record and its packages stands
 * in. */
static void describe_image(char *text)
{
    static const char record[] = "/usr/local/share/primusbuild/record.json";
    comm_key sum = {{0}};
    add_file(&sum, record);
    add_file(&sum, "/var/lib/dpkg/status");
    if (access(record, R_OK) == 0)
        snprintf(text, TEXT_BYTES, "%016" PRIx64, sum.words[0]);
}

static void describe_driver(char *text)
{
    static const char *const modules[] = {"nvidia", "amdgpu", "i915"};
    for (size_t i = 0; i < COUNT(modules) && !*text; i++) {
        char path[64], version[64] = "";
        snprintf(path, sizeof path, "/sys/module/%s/version", modules[i]);
        AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
        if (read(fd, version, sizeof version - 1) > 0)
            snprintf(text, TEXT_BYTES, "%s %.*s", modules[i], (int)strcspn(version, "\n"), version);
    }
}

/* This program holds a copy of the library. */
static void describe_library(char *text)
{
    comm_key sum = {{0}};
    add_file(&sum, "/proc/self/exe");
    snprintf(text, TEXT_BYTES, "%s (%08" PRIx32 ")", primuscomm_version(), (uint32_t)sum.words[0]);
}

static void describe_ucx(char *text)
{
    void *library = dlopen("libucp.so.0", RTLD_NOW);
    const char *(*version)(void) = library ? dlsym(library, "ucp_get_version_string") : NULL;
    if (version)
        snprintf(text, TEXT_BYTES, "%s", version());
}

void check_read_versions(check_member *member, bool uses_ucx)
{
    static void (*const describe[VERSION_KINDS])(char *) = {describe_image, describe_driver,
                                                            describe_library, describe_ucx};
    for (int kind = 0; kind < VERSION_KINDS; kind++) {
        if (describe[kind] != describe_ucx || uses_ucx)
            describe[kind](member->versions[kind]);
        else
            snprintf(member->versions[kind], TEXT_BYTES, "not needed");
        if (!*member->versions[kind])
            snprintf(member->versions[kind], TEXT_BYTES, "none");
    }
    snprintf(member->inventory, INVENTORY_BYTES, "%s", comm_setting(SETTING_INVENTORY) ?: "");
}
