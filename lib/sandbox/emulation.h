/* Lets steps run the programs of another CPU, through binfmt_misc and qemu-user. */
#pragma once

#include "core/platform.h"

/* Uses the host's emulator, or else registers one in the tool's own user namespace, where it lasts
 * as long as the tool and is seen by nothing else. Threads may call this side by side. */
int pb_emulation_require(const pb_platform *platform, const char *work_dir);
