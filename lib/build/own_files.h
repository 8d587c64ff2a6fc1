/*
 * Tracks the files that primusbuild has written or has read as secrets, so that they stay out of
 * path sources and build contexts.
 *
 * The cache keeps the list for later runs, which may have other flags.
 */
#pragma once

#include "build/context.h"

/* Saves this run's files in the list, and adds to `build->own_files` those of earlier runs that are
 * inside the recipe's inputs. */
int pb_own_files_load(pb_build *build);
/* Saves the inode and time of this run's files, so that a file that the user later puts at the same
 * path is not left out. */
void pb_own_files_stamp(const pb_build *build);
