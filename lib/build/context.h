/*
 * The state that all steps of one build share.
 *
 * The build owns its steps, bases, caches and pool, and pb_build_free releases them. The front end
 * fills it in on one thread. While steps run on several threads, they only read it, apart from the
 * pool, the list of parts, the atomic fields and `gpus_in_use`.
 */
#pragma once

#include "build/build.h"
#include "build/step.h"
#include "gpu/arch.h"
#include "oci/origin.h"
#include "source/local.h"

#include <stdatomic.h>

typedef struct {
    pb_origin origin;
    bool is_written; /* it is a --cache-to, not a --cache-from */
    atomic_bool is_down;
} pb_shared_cache;

/* An image that steps are built on. */
typedef struct {
    pb_origin *origin;
    pb_image image; /* a Debian base has its layer in its step instead */
    /* If a Dockerfile builds the base, these are the steps whose layers follow those of `image`.
     * The config is then the Dockerfile's, and `history` has the entries that its instructions
     * add. */
    pb_steps steps;
    json_t *history; /* each entry without "empty_layer" is the next step's */
    pb_digest layers_id;
    bool is_unpacked_anyway; /* so there is no need to index it */
} pb_base;

struct pb_build {
    const pb_build_options *options;
    pb_pool *pool;
    const pb_recipe *recipe;
    pb_store store;
    pb_lock *lock;
    const pb_platform *platform;        /* of the image */
    const pb_platform *driver_platform; /* the host's, or in a worker, that of its driver */
    pb_arch_list arch;
    time_t epoch;
    bool has_given_epoch;
    PB_LIST(pb_location) outputs;
    PB_LIST(pb_shared_cache *) caches;
    pb_strings own_files;         /* see own_files.h */
    size_t own_files_of_this_run; /* counts the first ones; the rest are from earlier runs */

    pb_solver solver;
    pb_base *base;            /* of the image */
    PB_LIST(pb_base *) bases; /* that one, and all others that stages start from */
    pb_strings base_env;
    bool base_is_unknown;     /* its variables stand between PB_BASE_OPEN and PB_BASE_CLOSE */
    json_t *shipped_versions; /* manager -> package -> version */

    pb_steps steps;     /* all, each after those below it */
    pb_steps shipped;   /* in the image's order */
    pb_steps scheduled; /* shipped steps, then checks and tests */
    pb_steps components;
    pb_steps shipped_components; /* the components that are in the image */
    pb_steps drafts;             /* scheduled, and in no other list */
    pb_steps parts;              /* in no other list */
    json_t *gpus;                /* under --gpus */
    pthread_mutex_t gpus_in_use;
    pb_digest image_digest, config_digest; /* once the image is written */
    double began;
    const char *error; /* an error that belongs to no step */
};

/* Formatted text that lives as long as the build. */
#define pb_build_text(build, ...) ((const char *)pb_pool_own((build)->pool, pb_format(__VA_ARGS__)))

static inline bool pb_build_is_on_host(const pb_build *build)
{
    return build->options->prefix;
}

/* True in the process that submits the jobs (the driver), and in its workers. */
static inline bool pb_build_is_on_slurm(const pb_build *build)
{
    return build->options->on_slurm || build->options->only_step;
}

/* Fails if this host cannot run commands. Call it before a step that needs them downloads
 * anything. */
int pb_build_require_sandbox(const pb_build *build);
/* The same check, for steps of another platform than the image's. */
int pb_build_require_sandbox_for(const pb_build *build, const pb_platform *platform);
/* Returns a new copy of `path`, with the variant and the platform in its name if a run has
 * several. */
char *pb_build_own_path(const pb_build *build, const char *path);
/* Fails under --offline. `what` names an input that needs the network to be pinned. */
int pb_build_require_online(const pb_build *build, const char *what);
/* Describes a file or folder on the host as an input. The caller releases the result. */
pb_local pb_build_local(const pb_build *build, const char *path, const pb_texts *exclude);
/* Downloads into the store. `digest` is what to expect, or empty to learn it. If the bytes are gone
 * upstream, the error says how to move the pins of `owner`, which may be NULL. */
int pb_build_download(const pb_build *build, const char *owner, const char *url, pb_digest *digest);
extern const pb_solver_policy pb_build_policy;
/* Brings all scheduled steps up to date, in parallel. */
int pb_build_schedule(pb_build *build);
