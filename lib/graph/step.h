/* One operation of a build's graph, as data. Its key is the digest of its own inputs and of the ids
 * of the steps that it depends on. solve/solver.h gives it a result. */
#pragma once

#include "core/json.h"
#include "oci/early_upload.h"
#include "oci/origin.h"

#include <pthread.h>

/* Raise this when the same inputs would give another layer. */
#define PB_KEY_FORMAT "2"

typedef struct pb_step pb_step;
typedef struct pb_job pb_job;
typedef PB_LIST(pb_step *) pb_steps;

/* Only `make` is required, and a base that comes from elsewhere has `unpack` in its place. */
typedef struct {
    /* Adds the inputs that are slow to find out. */
    int (*describe)(pb_step *step);
    /* Ends in pb_step_keep_layer or pb_step_keep_tree, unless it has nothing to ship. */
    int (*make)(pb_step *step);
    int (*unpack)(pb_step *step);
    int (*fetch)(pb_step *step);
    /* Readies an open job for a person to work in. */
    int (*enter)(pb_step *step, pb_job *job);
    /* Returns 1 if the draft's `record`, which it may add to, is right for the step too; else 0, or
     * -1. */
    int (*confirm_draft)(pb_step *step, json_t *record);
    /* Judges the record, new or cached, by rules that are in no key. */
    int (*accept)(pb_step *step);
    /* Whether a cached record cannot serve after all. */
    bool (*outdated)(const pb_step *step, const json_t *record);
    void (*release)(void *detail);
    bool runs_nothing;        /* as a rule, it only packs files */
    bool unpacks_below;       /* `make` does, when it comes to need them */
    bool fetches_lazily;      /* `make` fetches what it turns out to need */
    bool has_slow_former_key; /* so it is found only once no cache has the new key */
    bool can_be_remote;       /* a Slurm job may make it, though it is no component */
    bool judges;              /* a check or test: it has a record, but no layer */
} pb_step_kind;

typedef enum { PB_SKIPPED, PB_CACHED, PB_BUILT, PB_FAILED } pb_step_status;

struct pb_step {
    struct pb_build *build; /* its front end's; the graph and the solver never look inside */
    const char *name;
    const pb_step_kind *kind;
    void *detail;
    const pb_platform *platform; /* of the programs that it runs and makes */
    pb_steps below;              /* what it runs on, bottom first */
    pb_steps mounted;            /* what it only reads from */
    /* Stands for its name in the keys above, where a change of name should rebuild nothing. */
    const char *alias;
    struct pb_solver *solver;
    /* The same work on fewer steps below, so that it starts sooner and is redone less often. */
    pb_step *draft;
    /* Set if it is a part: a step that another's `make` has made, for one of that one's layers. */
    pb_step *whole;
    bool ships; /* its result is a layer, which need not be in the image */
    bool is_draft;
    /* If set, it also surveys the image's GPU stack, with these of the image's variables. */
    const pb_strings *survey_env;
    bool unpinned;  /* in a dry build: its inputs are not known */
    json_t *inputs; /* name -> text */

    pthread_mutex_t mutex;
    pthread_mutex_t delivery; /* held while its layer is uploaded */
    pb_digest key;
    pb_digest released_key; /* see released_keys.h */
    pb_digest tree; /* of a step that ships nothing: one of those two, unless `accept` sets it */
    /* What the steps above depend on: a shipped step's content, any other's key. */
    pb_digest id;
    json_t *record;    /* of a shipped step: its layer, and facts about it */
    pb_strings trees;  /* once unpacked */
    pb_origin *source; /* the shared cache that gave the record */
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
/* A new step has the host's. Its key does not depend on where it is built. */
void pb_step_set_platform(pb_step *step, const pb_platform *platform);
void pb_step_free(pb_step *step);
/* `name` is hashed, and so never changes: a word, and after a space its subject, if it has one. */
void pb_step_input(pb_step *step, const char *name, const char *format, ...) PB_PRINTF(3);
void pb_step_input_env(pb_step *step, const pb_strings *env);

/* Whether its result is a record, which the scheduler asks for, and not a tree for other steps. */
static inline bool pb_step_has_record(const pb_step *step)
{
    return step->ships || step->kind->judges;
}

void pb_steps_extend(pb_steps *steps, const pb_steps *more);
bool pb_steps_have(const pb_steps *steps, const pb_step *step);
void pb_steps_release(pb_steps *steps);
/* A new list: those below it, and then those that it mounts. */
pb_steps pb_step_dependencies(const pb_step *step);

/* The start of the name of each input that is the id of a dependency. */
#define PB_LAYER_INPUT "layer "

/* Completes the inputs, except for those ids. */
int pb_step_describe(pb_step *step);
/* Adds those ids. Every dependency must have its own. */
void pb_step_input_layers(pb_step *step);
/* Does both, and sets the key. */
int pb_step_find_key(pb_step *step);
/* Waits for the early upload of its layer, or gives that up if the layer was never kept. */
void pb_step_end_upload(pb_step *step);
