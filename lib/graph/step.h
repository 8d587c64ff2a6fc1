/* A step: one operation of a build's graph, as data. Its key is the digest of its own inputs and of
 * the ids of the steps that it depends on. solve/solver.h gives it a result.
 *
 * The front end makes and frees its steps. A step owns its lists and JSON values, and its `detail`
 * if its kind has `release`. It borrows its name, its kind and the steps that it lists. The solver
 * holds `mutex` while it works on the step. */
#pragma once

#include "core/json.h"
#include "oci/early_upload.h"
#include "oci/origin.h"

#include <pthread.h>

/* Raise this when the same inputs would give another layer. */
#define PB_KEY_FORMAT "2"

typedef struct pb_step pb_step;
typedef struct pb_runner pb_runner;
typedef PB_LIST(pb_step *) pb_steps;

/* The functions and properties that all steps of one kind share. Only `make` is required; a base
 * that is pulled has `unpack` instead. */
typedef struct {
    /* Adds the inputs that are slow to compute. */
    int (*describe)(pb_step *step);
    /* Does the step's work. It ends in pb_step_keep_layer or pb_step_keep_tree, unless it has
     * nothing to ship. */
    int (*make)(pb_step *step);
    /* Fills in `step->trees`. By default the layers of its cache entry are unpacked. */
    int (*unpack)(pb_step *step);
    /* Downloads what `make` will need. */
    int (*fetch)(pb_step *step);
    /* Sets up an open sandbox for `run --step`. */
    int (*enter)(pb_step *step, pb_runner *runner);
    /* Returns 1 if the draft's cache entry, to which it may add, is valid for the step too; 0 if it
     * is not; or -1. */
    int (*confirm_draft)(pb_step *step, json_t *record);
    /* Checks the result, new or cached, against rules that are not part of the key. */
    int (*accept)(pb_step *step);
    /* Whether a cache entry must be ignored although its key matches. */
    bool (*outdated)(const pb_step *step, const json_t *record);
    void (*release)(void *detail);
    bool runs_nothing;        /* it usually only packs files */
    bool unpacks_below;       /* `make` unpacks the steps below, when it needs them */
    bool fetches_lazily;      /* `make` fetches only what it needs */
    bool has_slow_former_key; /* compute it only when no cache has the current key */
    bool can_be_remote;       /* a Slurm job may build it, though it is no component */
    bool is_check;            /* a check or test: it has a cache entry, but no layer */
} pb_step_kind;

typedef enum { PB_SKIPPED, PB_CACHED, PB_BUILT, PB_FAILED } pb_step_status;

struct pb_step {
    struct pb_build *build; /* opaque to the graph and the solver */
    const char *name;
    const pb_step_kind *kind;
    void *detail;
    const pb_platform *platform; /* of the programs that it runs and makes */
    pb_steps below;              /* what it runs on, bottom first */
    pb_steps mounted;            /* what it only reads from */
    /* Replaces its name in the keys of the steps above, so that a rename rebuilds nothing. */
    const char *alias;
    struct pb_solver *solver;
    /* A speculative copy of this step with fewer steps below, which starts sooner and is rebuilt
     * less often. Its result is used if the kind's `confirm_draft` agrees. */
    pb_step *draft;
    /* Set only in a part: a step that its parent's `make` creates for one of its layers. */
    pb_step *parent;
    bool ships; /* its result is a layer, which need not be in the image */
    bool is_draft;
    /* If set, the step also inspects the image's GPU stack, with these variables of the image. */
    const pb_strings *survey_env;
    bool unpinned;  /* in a dry run: its inputs are not known */
    json_t *inputs; /* name -> text */

    pthread_mutex_t mutex;
    pthread_mutex_t upload_mutex; /* held while its layer is uploaded */
    pb_digest key;
    /* The key that release 0.1.0 gave it, or empty. */
    pb_digest released_key;
    /* If it ships nothing, the id of its tree: one of those two keys, unless `accept` sets it. */
    pb_digest tree;
    /* What the steps above depend on: the digest of its content if it ships, or else its key. */
    pb_digest id;
    json_t *record;    /* its cache entry; see solve/record.h */
    pb_strings trees;  /* once unpacked */
    pb_origin *source; /* the shared cache that had the entry */
    pb_early_upload *upload;
    bool unpacked, is_published;
    bool has_compiled; /* so its ccache may have grown */
    pb_step_status status;
    _Atomic bool settled; /* it has its id, and has been accepted */
    double began, seconds;
    const char *error, *log_path;
};

/* `below`, which may be NULL, is copied. */
pb_step *pb_step_alloc(const char *name, const pb_step_kind *kind, const pb_steps *below,
                       bool ships);
/* A new step has the host's platform. Its key does not depend on the host that builds it. */
void pb_step_set_platform(pb_step *step, const pb_platform *platform);
void pb_step_free(pb_step *step);
/* Adds an input to the key. `name` is hashed too, so it must never change. It is one word, which a
 * space and a subject may follow, as in "env PATH". */
void pb_step_input(pb_step *step, const char *name, const char *format, ...) PB_PRINTF(3);
void pb_step_input_env(pb_step *step, const pb_strings *env);

/* Whether the step's result is a cache entry. The scheduler runs only those steps; any other is a
 * tree that is made when a step needs it. */
static inline bool pb_step_has_record(const pb_step *step)
{
    return step->ships || step->kind->is_check;
}

void pb_steps_extend(pb_steps *steps, const pb_steps *more);
bool pb_steps_have(const pb_steps *steps, const pb_step *step);
void pb_steps_release(pb_steps *steps);
/* Returns a new list of the steps below it, followed by those that it mounts. */
pb_steps pb_step_dependencies(const pb_step *step);

/* The start of the name of each input that is the id of a dependency. */
#define PB_LAYER_INPUT "layer "

/* Completes the inputs, except for the ids of the dependencies. */
int pb_step_describe(pb_step *step);
/* Adds the ids of the dependencies, all of which must be known. */
void pb_step_input_layers(pb_step *step);
/* Calls the two functions above, and sets the key. */
int pb_step_find_key(pb_step *step);
/* Waits for the early upload of the step's layer, or cancels it if the layer was never stored. */
void pb_step_end_upload(pb_step *step);
