/*
 * The interface that the verbs use: open a build, and then fetch, plan, build or run it.
 *
 * The caller owns a pb_build, which borrows its options. One thread calls these functions, and they
 * start and join their own worker threads. The caller frees the JSON that they return.
 */
#pragma once

#include "core/platform.h"
#include "oci/layer.h"
#include "recipe/lock.h"
#include "sandbox/volume.h"

/* Options of the verb `build`, and of a recipe whose base is a Dockerfile. */
typedef struct {
    const char *file, *context; /* both NULL for a recipe */
    const char *target;
    pb_strings arguments, labels, contexts; /* NAME=VALUE */
    pb_strings secret_variables;            /* ID=VARIABLE */
    pb_strings agents;                      /* ID=SOCKET */
    pb_strings hosts;                       /* lines of /etc/hosts */
    pb_strings uncached;                    /* stages */
    pb_strings hook_dirs, ignored;
    const char *name; /* of the image */
    bool no_cache, no_network, has_hooks, allows_ptx;
    bool writes_lock, writes_no_image;
    bool shows_output; /* of RUN, where stderr is a log */
} pb_dockerfile_options;

typedef struct {
    const char *recipe, *cache_dir;
    const char *data_dir;     /* holds recipes/ and bundled/ */
    const char *comm_program; /* verifies execution plans */
    const char *arch;         /* replaces the recipe's list */
    const char *prefix;       /* build on the host into this folder, and not an image */
    const char *installed_at; /* the folder that holds `prefix`, and that users know */
    pb_strings sets, outputs, reports;
    pb_strings cache_from, cache_to;
    pb_strings secrets;          /* ID=FILE */
    pb_strings distrusted;       /* keys not to take from a shared cache */
    pb_strings hidden;           /* more paths to keep out of path sources */
    const char *variant;         /* of a matrix */
    pb_strings variants;         /* all of them */
    const char *platform;        /* its name, if one was asked for */
    const char *driver_platform; /* in a worker */
    bool is_one_of_several;      /* platforms, whose images go into one index */
    const char *sbom, *provenance;
    const char *signing_key;
    const char *program;              /* the path of this program */
    const char *only_step, *only_key; /* in a worker */
    int64_t max_layer_size;           /* 0: none */
    bool on_slurm, cache_compilers, attests;
    pb_lock_policy lock;
    pb_compression compression;
    int jobs; /* 0: by cores and memory */
    bool offline, skip_tls_check;
    bool gpus, no_resume, no_checks, no_tests;
    bool dry; /* pin nothing that needs a step to run, and leave the lock file alone */
    pb_dockerfile_options dockerfile;
} pb_build_options;

typedef struct pb_build pb_build;

/* Reads the recipe, pins its inputs and writes the lock file. `*build` is set, and is the caller's
 * to free, even on failure. `options` must outlive it. */
int pb_build_open(const pb_build_options *options, pb_build **build);
/* Like pb_build_open, but only reads the recipe. */
int pb_build_read(const pb_build_options *options, pb_build **build);
void pb_build_free(pb_build *build);
PB_DEFINE_CLEANUP(pb_build, pb_build_free)

/* Brings every pinned input into the cache. */
int pb_build_fetch(pb_build *build);

/* The builds of one recipe, each for another platform. */
typedef struct {
    pb_build **items;
    size_t count;
    pb_build *current; /* after a failure, the one that it belongs to */
} pb_builds;

/* Makes `build` the current one, and prints its platform if there are several. */
void pb_builds_select(pb_builds *builds, pb_build *build);
/* Builds what is missing, and writes the outputs: one image, or an index of several. `digest` is
 * empty if no output is an image. */
int pb_builds_image(pb_builds *builds, pb_digest *digest);
/* Returns a new array of {"name", "status", "seconds"}. */
json_t *pb_build_step_statuses(const pb_build *build);
/* Sets `steps` to a new array of {"name", "status", "reasons"}. */
int pb_build_plan(pb_build *build, json_t **steps);
/* Runs `argv`, or a shell if that is empty, in the image or in the named step's environment.
 * Returns its exit status, or -1. */
int pb_build_run(pb_build *build, const char *step, const pb_volumes *volumes,
                 const char *const *argv);
/* Whether another attempt can succeed: the build failed on a damaged blob, which is now removed, or
 * on layers that a shared cache has lost. The keys of those steps are added to `distrusted`, so
 * that the next attempt builds them. */
bool pb_build_can_recover(pb_build *build, pb_strings *distrusted);
/* Prints the pending error, if any, and returns the exit code of the failed build. */
int pb_build_failure(pb_build *build);
