/* What the files behind git.h share: mirrors, local repositories, history, submodules and logins.
 * One thread uses a pb_mirror, which owns its lock and its libgit2 objects. A pb_git_module borrows
 * all that it points to. The caller frees returned strings and repositories. */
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
PB_DEFINE_CLEANUP(git_odb, git_odb_free)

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

/* An open mirror. The caller sets `source`, sets `lock` to -1, and zeroes the rest. */
typedef struct {
    const pb_git_source *source;
    int lock;
    git_repository *repository;
    git_remote *remote;
    git_repository *local; /* in place of `remote` */
    pb_git_session session;
    git_fetch_options options;
    bool is_new;
    bool was_offered; /* the server has a ref at the commit that is wanted */
} pb_mirror;

/* Holds the mirror's lock until it is released. */
int pb_mirror_open(pb_mirror *mirror);
/* Moves a damaged mirror's objects aside, and leaves it empty until it is opened again. */
int pb_mirror_restart(pb_mirror *mirror);
void pb_mirror_release(pb_mirror *mirror);
int pb_mirror_connect(pb_mirror *mirror);
/* Connects, and lists "ID NAME" as `git ls-remote` does. */
int pb_mirror_list_refs(pb_mirror *mirror, pb_strings *refs);
#define PB_REF_NAME(line) ((line) + GIT_OID_HEXSZ + 1)
/* Fetches over the open connection, and closes it. */
int pb_mirror_fetch(pb_mirror *mirror, const char *const *refspecs, bool tip_only);
/* Fetches the ancestors of a commit that it has, as far as `ends`. */
int pb_mirror_deepen(pb_mirror *mirror, const pb_commit *commit, const json_t *ends);
/* From the user's git configuration; NULL if it is not set. */
char *pb_git_user_setting(const char *name);

/* NULL if the URL is not that of a repository on this host. */
git_repository *pb_git_open_local(const char *url);
/* The URL that it was cloned from, or NULL. */
char *pb_git_local_origin(git_repository *local);
int pb_git_local_refs(git_repository *local, pb_strings *refs);
/* The commits whose parents a shallow clone lacks. */
int pb_git_local_boundary(git_repository *local, pb_strings *commits);
/* By its id, a tag's, or the start of either. */
bool pb_git_find_commit(git_repository *repository, const char *hex, pb_commit *commit);

/* Lists `start` and then its ancestors, but not those behind the keys of `ends`. */
int pb_git_ancestors(git_repository *repository, const char *start, const json_t *ends,
                     pb_strings *commits);
/* Packs the commits, and the files of the first or of all, into another repository. */
int pb_git_pack(git_repository *repository, const pb_strings *commits, bool with_old_files,
                const char *git_dir);
int pb_git_history_pin(pb_git_source *source, const pb_commit *commit, json_t *history);
/* Brings the commit's ancestors into the mirror, and lists them. */
int pb_git_history_fetch(pb_git_source *source, const pb_commit *commit, const json_t *ends,
                         pb_strings *commits);

/* The top of a checkout, or a submodule. */
typedef struct {
    pb_git_source *source;
    git_repository *repository;
    const pb_commit *commit;
    const git_object *root;
    const char *prefix; /* where it lies in the checkout */
    int depth;
} pb_git_module;

/* Adds the settings in one of the commit's files, such as .gitmodules, by their full names. */
int pb_git_module_settings(const pb_git_module *module, const char *name, json_t *settings);
/* Leaves `url` NULL if .gitmodules does not list the path. */
int pb_git_module_find(const pb_git_module *parent, const char *path, const pb_commit *commit,
                       char **url, bool *is_skipped);
/* `dir` has the module's files. */
int pb_git_directory_write(const pb_git_module *module, const json_t *history,
                           const pb_strings *commits, const char *dir);

int pb_git_http_transport(git_transport **transport, git_remote *remote, void *session);
int pb_git_offer_ssh_key(git_credential **credential, const char *url, const char *user,
                         unsigned int allowed, void *session);

/* The key files that exist, in the order in which they are tried. */
pb_strings pb_git_ssh_keys(void);
/* The ssh user for a URL that names none. */
const char *pb_git_ssh_user(void);

/* A login for HTTP. It starts zeroed. */
typedef struct {
    char *user, *password;
    int next_source;
} pb_git_login;

/* Takes the login from the next source that has one, or fails and says how to give one. */
int pb_git_next_login(const char *url, pb_git_login *login);
void pb_git_login_release(pb_git_login *login);
