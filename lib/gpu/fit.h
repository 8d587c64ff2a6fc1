/* Which device code can be loaded on which GPU arch. These functions keep no state. */
#pragma once

#include "gpu/arch.h"

/* From worst to best. */
typedef enum { PB_FIT_NONE, PB_FIT_PTX, PB_FIT_COMPATIBLE, PB_FIT_EXACT } pb_fit;

/* `code` is a name in a container. */
pb_vendor pb_code_vendor(const char *code);
pb_fit pb_code_fit(const char *code, const pb_arch *arch);
/* Whether it is the PTX that ARCH+PTX asks for. */
bool pb_code_is_ptx_for(const char *code, const pb_arch *arch);
/* Returns, for the caller to free, the part that names the processor: gfx942 of gfx942:xnack-, and
 * 90 of compute_90a. */
char *pb_code_processor(const char *code);
