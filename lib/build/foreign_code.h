/*
 * Finds programs and libraries for another CPU than the image's. Under emulation, programs for the
 * host's CPU still run, so no check or test would notice them.
 *
 * The platforms that are returned are static.
 */
#pragma once

#include "build/context.h"

/* The platform of the entry, if it is an ELF file for another one than `own`; else NULL. */
const pb_platform *pb_foreign_platform_of(const pb_entry *entry, const pb_platform *own);
/* Sets `platform` to that of the first program in a tar's bin and sbin folders, or to NULL. */
int pb_platform_of_rootfs(const char *path, const pb_platform **platform);
/* Under --platform, adds a step that warns of such files in the layers of `steps`. */
void pb_foreign_code_add(pb_build *build, const char *name, const pb_steps *steps);
