/* Writes the output squashfs:FILE, for enroot and Apptainer, with the host's mksquashfs. */
#pragma once

#include "build/context.h"

int pb_squashfs_check(void);
/* `settings` is the config's member "config". */
int pb_squashfs_write(pb_build *build, const json_t *settings, const char *path);
