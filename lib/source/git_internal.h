#pragma once

#include "source/git.h"

#include <git2.h>
#include <git2/sys/transport.h>
#if LIBGIT2_VER_MAJOR > 1 || LIBGIT2_VER_MINOR >= 8
#include <git2/sys/errors.h>
#endif

PB_DEFINE_CLEANUP(git_repository, git_repository_free)
PB_DEFINE_CLEANUP(git_remote, git_remote_free)
PB_DEFINE_CLEANUP(git_config, git_config_free)
PB_DEFINE_CLEANUP(git_object, git_object_free)

/* Fails with libgit2's last message. */
int pb_git_failure(const char *url);
/* Opens the source's mirror once it has the commit. */
int pb_git_mirror_with(pb_git_source *source, const pb_commit *commit, git_repository **mirror);
/* Turns the pending error into a warning, and fetches the whole commit again. */
int pb_git_mirror_repair(const pb_git_source *source, const pb_commit *commit);

/* The payload of libgit2's callbacks. */
typedef struct {
    const char *spool_dir;
    int next_key;
    size_t bytes_counted;
} pb_git_session;

/* The caller sets the first two, with -1 for the lock. */
typedef struct {
    const pb_git_source *source;
    int lock;
    git_repository *repository;
    git_remote *remote;
    pb_git_session session;
    git_fetch_options options;
    bool is_new;
    bool was_offered; /* the server has a ref at the commit that is wanted */
} pb_mirror;

/* Holds the mirror's lock until it is released. */
int pb_mirror_open(pb_mirror *mirror);
/* Leaves it empty, until it is opened again. */
int pb_mirror_restart(pb_mirror *mirror);
void pb_mirror_release(pb_mirror *mirror);

int pb_git_http_transport(git_transport **transport, git_remote *remote, void *session);
int pb_git_offer_ssh_key(git_credential **credential, const char *url, const char *user,
                         unsigned int allowed, void *session);

/* For HTTP; starts zeroed. */
typedef struct {
    char *user, *password;
    int next_source;
} pb_git_login;

/* Takes the login from the next source that has one, or fails with the cure. */
int pb_git_next_login(const char *url, pb_git_login *login);
void pb_git_login_release(pb_git_login *login);
