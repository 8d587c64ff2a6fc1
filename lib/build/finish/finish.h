/*
 * The step `finish`, which needs the whole image. It checks that the layers merge without conflict,
 * and writes the linker cache and dpkg's status file.
 */
#pragma once

#include "build/files/files.h"

/* Adds no step if there is nothing to do, so that the base need not be pulled. */
void pb_finish_add(pb_build *build, const pb_files *files);
