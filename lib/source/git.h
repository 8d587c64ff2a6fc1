/* Git sources through libgit2, with one bare mirror per URL. A file lock guards each mirror, so
 * threads and processes may share the cache. A pb_git_source borrows all that it points to. */
#pragma once

#include "core/json.h"

typedef struct {
    char hex[41];
} pb_commit;

/* Where the content of Git LFS files is kept, under its SHA-256. */
typedef struct {
    const char *dir;
    bool (*has)(const void *context, const pb_digest *digest); /* and it is undamaged */
    const void *context;
} pb_lfs_cache;

#define PB_GIT_TOP "."
#define PB_SETUPTOOLS_SCM "setuptools-scm"
#define PB_GIT_ARCHIVAL ".git_archival.txt"
/* A pinned annotated tag as an object: its commit, name, time, and name again. */
#define PB_GIT_TAG_FORMAT "object %s\ntype commit\ntag %s\ntagger primusbuild <> %s +0000\n\n%s\n"

typedef struct {
    const char *mirrors_dir;
    const char *url;
    const char *ref; /* a branch, tag, full ref or commit; NULL for the default branch */
    bool submodules;
    const pb_strings *sparse; /* paths to keep; NULL or empty for all */
    bool offline;             /* local repositories are read all the same */
    const pb_lfs_cache *lfs;  /* NULL leaves LFS files as pointers */
    json_t *skipped;          /* NULL, or an array for the submodules marked `update = none` */
    /* If set, each module gets a .git. This object has their tags by path, or under PB_GIT_TOP. */
    json_t *history;
    bool pins_history;     /* `history` is to be filled from the remotes */
    bool only_for_version; /* the .git lacks older commits' files, and ignores edits */
    time_t file_time;      /* the time that the files will get, for the index */
} pb_git_source;

/* A path or a file: URL. */
bool pb_git_is_local(const char *url);

/* Asks the remote what `ref` names now, and fetches that. */
int pb_git_resolve(pb_git_source *source, pb_commit *commit);
/* Brings the commit and its submodules into the mirrors. With `dir`, an empty folder, writes the
 * files there exactly as committed. With `submodules`, an object, adds their commits by path.
 * The error is PB_ERROR_GONE if the remote no longer has a commit. */
int pb_git_checkout(pb_git_source *source, const pb_commit *commit, const char *dir,
                    json_t *submodules);
/* Sets `tool` to the Python tool that asks git for the project's version, or to NULL. It looks in
 * `subdir`, at the top, and one folder down. */
int pb_git_find_version_tool(pb_git_source *source, const pb_commit *commit, const char *subdir,
                             const char **tool);
/* The text of PB_GIT_ARCHIVAL, from which setuptools-scm takes the version where there is no git.
 */
char *pb_git_archival(const json_t *history, const pb_commit *commit);
