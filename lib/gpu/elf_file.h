/* Helpers for libelf over bytes in memory. The bytes must outlive the Elf, which the caller
 * ends. */
#pragma once

#include "core/platform.h"
#include "gpu/container.h"

#include <gelf.h>

PB_DEFINE_CLEANUP(Elf, elf_end)

/* Also opens a static archive. Returns NULL for anything else. */
Elf *pb_elf_open(pb_bytes bytes);
/* Fills in `about`, and returns the name, which is empty if the section cannot be read. */
const char *pb_elf_section(Elf *elf, Elf_Scn *section, GElf_Shdr *about);
static inline bool pb_is_fatbin_section(const char *name)
{
    return pb_equal(name, ".nv_fatbin") || pb_equal(name, "__nv_relfatbin");
}

/* Adds the shared libraries that a program or library needs, if it is for that platform. */
void pb_elf_needed_libraries(pb_bytes bytes, const pb_platform *platform, pb_strings *names);
