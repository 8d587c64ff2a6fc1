/* Shell commands for the rebuild at launch and the written Dockerfile, which clone with git
 * itself. */
#pragma once

#include "core/text.h"

/* Shell commands that make a clone and its submodules like our own checkout: with LFS content, or
 * so that patches do not make a version "dirty". It may be empty. The caller frees it. */
char *pb_git_post_clone_script(bool lfs, bool ignores_edits);
