/*
 * Pins, fetches and patches a component's sources, and writes them as one tree.
 *
 * The lists and strings of a pb_source_set live as long as the build. Each `pin` belongs to the
 * lock file.
 */
#pragma once

#include "build/runner.h"
#include "source/git.h"

typedef struct {
    const pb_source *source;
    const char *place; /* the URL or the host's path */
    pb_commit commit;  /* of a git source */
    pb_digest digest;  /* of any other source */
    const json_t *pin; /* the lock file's; NULL for a local source */
} pb_pinned_source;

typedef struct {
    const pb_component *component;
    PB_LIST(pb_pinned_source) sources;
    PB_LIST(pb_digest) patches; /* once described */
} pb_source_set;

typedef PB_LIST(pb_source_set) pb_source_sets;

int pb_sources_pin(pb_build *build, const pb_component *component, pb_source_set *set);
/* Makes the sources and patches inputs of `step`. */
int pb_sources_describe(pb_source_set *set, pb_step *step);
int pb_sources_fetch(const pb_source_set *set, const pb_build *build);

/* Writes the sources into the new folder `dir`. */
int pb_sources_write(const pb_source_set *set, const pb_runner *runner, const char *dir);
int pb_sources_patch(const pb_source_set *set, pb_runner *runner, const char *dir);

/* The rest is for the files that handle each kind of source. */
int pb_source_check_out(const pb_build *build, const char *owner, const pb_pinned_source *pinned,
                        const char *dir, json_t *submodules);
pb_local pb_source_local(const pb_build *build, const pb_pinned_source *pinned);

int pb_source_pin_git(pb_build *build, const pb_component *component, pb_pinned_source *pinned);
/* Finds the commit, and fills in a new pin. */
int pb_source_resolve_git(const pb_build *build, const pb_component *component,
                          pb_pinned_source *pinned, json_t *pin);
/* The URL, or the absolute path of a local repository. */
const char *pb_source_git_place(const pb_build *build, const pb_source *source);
void pb_source_describe_git(const pb_pinned_source *pinned, pb_buffer *text);
/* Checks the source out. A project that asks git for its version gets a .git if the runner has git,
 * and otherwise an archival file if it uses setuptools-scm. */
int pb_source_write_git(const pb_runner *runner, const pb_component *component,
                        const pb_pinned_source *pinned, const char *dir);

int pb_source_pin_download(pb_build *build, const char *owner, pb_pinned_source *pinned);
/* Adds the digest of an archive's files to its new pin. */
int pb_source_pin_files(const pb_build *build, const pb_pinned_source *pinned, json_t *pin);
int pb_source_fetch_download(const pb_build *build, const char *owner,
                             const pb_pinned_source *pinned);
/* Returns the blob to unpack: the pinned archive, or a repacked one with the same files. */
pb_digest pb_source_blob(const pb_build *build, const pb_pinned_source *pinned);
bool pb_source_is_extracted(const pb_pinned_source *pinned);
/* Unpacks or copies a download into `dir`. If the source is in a subfolder, sets `top` to that. The
 * caller frees `top`. */
int pb_source_write_download(const pb_build *build, const pb_pinned_source *pinned, const char *dir,
                             char **top);
/* Sets `top` if `dir` holds one folder and nothing else. */
int pb_source_find_top(const char *dir, char **top);

int pb_patches_pin(pb_build *build, pb_source_set *set);
int pb_patches_describe(pb_source_set *set, pb_step *step);
int pb_patches_fetch(const pb_source_set *set, const pb_build *build);
/* Reads the decompressed text of a patch that has been described and fetched. */
int pb_patches_read(const pb_source_set *set, const pb_build *build, const pb_patch *patch,
                    pb_buffer *text);
/* Returns the last part of the patch's path or URL. */
const char *pb_patch_file_name(const pb_build *build, const pb_patch *patch);
