/* Users and groups, by the /etc/passwd and /etc/group of an image. */
#pragma once

#include "core/text.h"

#include <sys/types.h>

typedef struct {
    uint32_t uid, gid;
    PB_LIST(gid_t) groups;
    char *home;
} pb_account;

/* Whom a process runs as under USER[:GROUP], as a container runtime has it. Empty means root. */
int pb_account_find(const pb_strings *stack, const char *text, pb_account *account);
/* The owner that --chown=USER[:GROUP] names. A lone number is the group's too. */
int pb_account_find_owner(const pb_strings *stack, const char *text, pb_account *account);
/* Whether that takes a look at the image's files. */
bool pb_owner_has_names(const char *text);
void pb_account_release(pb_account *account);
