/* Lets steps run the programs of another CPU, through binfmt_misc and qemu-user. */
#pragma once

#include "core/platform.h"

/* Uses the host's emulator, or else registers one in this process's user namespace, where nothing
 * else sees it and it ends with the process. Threads may call this at once. */
int pb_emulation_require(const pb_platform *platform, const char *work_dir);
