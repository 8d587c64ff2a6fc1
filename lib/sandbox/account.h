/* Looks up users and groups in an image's /etc/passwd and /etc/group. An account starts zeroed, and
 * the caller releases it, also after a failure. */
#pragma once

#include "core/text.h"

#include <sys/types.h>

typedef struct {
    uint32_t uid, gid;
    PB_LIST(gid_t) groups;
    char *home;
} pb_account;

/* Resolves USER[:GROUP] as a container runtime does. Empty text means root. */
int pb_account_find(const pb_strings *stack, const char *text, pb_account *account);
/* The owner that --chown=USER[:GROUP] names. A lone number is the group's too. */
int pb_account_find_owner(const pb_strings *stack, const char *text, pb_account *account);
/* Whether the owner has names, so that resolving it must read the image's files. */
bool pb_owner_has_names(const char *text);
void pb_account_release(pb_account *account);
