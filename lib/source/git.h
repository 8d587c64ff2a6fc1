/* Git sources through libgit2, with one bare mirror per URL. */
#pragma once

#include "core/json.h"

typedef struct {
    char hex[41];
} pb_commit;

typedef struct {
    const char *mirrors_dir;
    const char *url;
    const char *ref; /* a branch, tag, full ref or commit; NULL for the default branch */
    bool submodules;
    const pb_strings *sparse; /* paths to keep; NULL or empty for all */
    bool offline;
    bool gone; /* set on failure when the remote no longer has the commit */
} pb_git_source;

/* Asks the remote what `ref` names now, and fetches that. */
int pb_git_resolve(pb_git_source *source, pb_commit *commit);
/* Brings the commit and its submodules into the mirrors. With `dir`, an empty folder, writes the
 * files there exactly as committed. With `submodules`, an object, adds their commits by path. */
int pb_git_checkout(pb_git_source *source, const pb_commit *commit, const char *dir,
                    json_t *submodules);
