/*
 * Matches names against NCCL_IB_HCA and NCCL_SOCKET_IFNAME, which are [^][=]NAME[:PORT],... A NAME
 * is a prefix unless the list starts with "=", and "^" inverts the selection.
 *
 * The hook runner in lib/hook links this file too, so it uses nothing but libc. It allocates
 * nothing and keeps no state, and any thread may call it.
 */
#pragma once

#include <stdbool.h>

/* `port` is 0 for a network interface. */
bool comm_filter_selects(const char *filter, const char *name, long port);
