/* The user namespace that the whole program runs in, so that it is root over the cache's trees. The
 * state is global, and any thread may read it after pb_ids_enter. */
#pragma once

#include "core/text.h"

#include "core/text.h"

/* Call once, before any thread starts. It cannot fail: without a namespace, recipes that run no
 * step still build. */
void pb_ids_enter(void);

/* "full" when any owner can be set (as root, or with subordinate ids), else "single". */
const char *pb_ids_mode(void);
bool pb_ids_are_single(void);
/* The errno with which the host refuses namespaces, or 0. */
int pb_ids_refusal(void);
bool pb_ids_have_own_namespace(void);
uid_t pb_ids_outer_uid(void);
/* Returns a new list of the arguments to put before a program that must see the user's own ids. */
pb_strings pb_ids_outer_prefix(void);
