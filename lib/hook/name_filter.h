/* NCCL's lists of devices and interfaces: [^][=]NAME[:PORT],... Names match by their start unless
 * = is given, and ^ turns the choice round. */
#pragma once

#include "core/text.h"

/* `port` is 0 for an interface. */
bool pb_name_filter_takes(const char *filter, const char *name, long port);
