#pragma once

#include "source/git.h"

#include <git2.h>

PB_DEFINE_CLEANUP(git_repository, git_repository_free)
PB_DEFINE_CLEANUP(git_object, git_object_free)

/* Fails with libgit2's last message. */
int pb_git_failure(const char *url);
/* Opens the source's mirror once it has the commit. */
int pb_git_mirror_with(pb_git_source *source, const pb_commit *commit, git_repository **mirror);

/* The payload of pb_git_offer_credential; it starts zeroed but for the URL. */
typedef struct {
    const char *url;
    int next_http, next_ssh;
    size_t bytes_counted;
} pb_git_session;

int pb_git_offer_credential(git_credential **credential, const char *url, const char *user,
                            unsigned int allowed, void *session);
