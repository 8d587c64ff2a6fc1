/*
 * Downloads the files of a pinned set of packages, and puts them into a sandbox.
 *
 * The pin is {"packages": [{"name", "version", "url", "sha256"}]}. Python packages have more forms.
 * A local file has the URL file:./NAME. A repository has a URL that starts with git+, and the
 * members of a git source's pin in place of "sha256". A package without a wheel lists its build
 * tools, in the same form, under "build".
 *
 * A pb_package_files borrows `owner` and `list`, and owns `logins` and `local`.
 */
#pragma once

#include "build/runner.h"

typedef struct {
    const char *owner;
    const json_t *list;
    pb_strings logins; /* configured URLs, whose passwords the pin leaves out */
    json_t *local;     /* the paths of the host's files, by name */
} pb_package_files;

void pb_package_files_release(pb_package_files *files);
void pb_package_files_add(json_t *list, const char *name, const char *version, const char *url,
                          const pb_digest *digest);
/* Lets pins name the host's file at `path`, and gives its digest. */
int pb_package_files_add_local(pb_package_files *files, const pb_build *build, const char *name,
                               const char *path, pb_digest *digest);
/* The path of such a file, or NULL if `url` names none. */
const char *pb_package_files_local(const pb_package_files *files, const char *url);
/* Borrows the list from `pin`, and adds each package to the inputs of `step`. `pin_id` identifies
 * the packages below, and is updated to include these. */
int pb_package_files_adopt(pb_package_files *files, const json_t *pin, pb_step *step,
                           pb_digest *pin_id);
int pb_package_files_fetch(const pb_package_files *files, const pb_step *step);
/* Fetches one pinned file, unless the cache has it. */
int pb_package_download(const pb_package_files *files, const pb_build *build, json_t *entry);
/* The size of that file, or -1 if the cache lacks it. */
int64_t pb_package_size(const pb_build *build, const json_t *entry);
/* Fetches entries that are not pinned yet, and fills in their checksums and commits. */
int pb_package_files_complete(const pb_package_files *files, const pb_build *build,
                              json_t *entries);
/* Puts a fetched entry into `dir`. The caller frees `name`, the name of the new file or folder. */
int pb_package_place(const pb_package_files *files, const pb_runner *runner, const json_t *entry,
                     const char *dir, char **name);
/* Mounts all files in the runner, read-only, and adds their paths in the sandbox to `paths`. */
int pb_package_files_place(const pb_package_files *files, pb_runner *runner, pb_strings *paths);

#define PB_PACKAGE_FOLDER PB_INSIDE "/packages"
