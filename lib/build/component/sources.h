/* A component's sources and patches: pinned, fetched, and laid out as one tree. */
#pragma once

#include "build/job.h"
#include "source/git.h"

typedef struct {
    const pb_source *source;
    const char *place; /* the URL or the host's path */
    pb_commit commit;  /* of a git source */
    pb_digest digest;  /* of any other */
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
int pb_sources_write(const pb_source_set *set, const pb_job *job, const char *dir);
int pb_sources_patch(const pb_source_set *set, pb_job *job, const char *dir);

/* For the files that share the work. */
int pb_source_check_out(const pb_build *build, const char *owner, const pb_pinned_source *pinned,
                        const char *dir, json_t *submodules);
pb_local pb_source_local(const pb_build *build, const pb_pinned_source *pinned);
