/* One node of the graph. It is keyed by its own inputs and by the ids of the steps below it, and
 * does its work at most once, when someone first needs the result. Safe to share between threads.
 * A step that fails prints its error at once. */
#pragma once

#include "core/json.h"
#include "oci/early_upload.h"
#include "oci/layer_writer.h"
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
    bool runs_nothing;  /* as a rule, it only packs files */
    bool unpacks_below; /* `make` does, when it comes to need them */
    bool judges;        /* a check or test: it has a record, but no layer */
} pb_step_kind;

typedef enum { PB_SKIPPED, PB_CACHED, PB_BUILT, PB_FAILED } pb_step_status;

struct pb_step {
    struct pb_build *build;
    const char *name;
    const pb_step_kind *kind;
    void *detail;
    pb_steps below; /* what it runs on, bottom first */
    /* The same work on fewer steps below, so that it starts sooner and is redone less often. */
    pb_step *draft;
    bool ships, is_draft;
    /* If set, it also surveys the image's GPU stack, with these of the image's variables. */
    const pb_strings *survey_env;
    bool unpinned;  /* in a dry build: its inputs are not known */
    json_t *inputs; /* name -> text */

    pthread_mutex_t mutex;
    pthread_mutex_t delivery; /* held while its layer is uploaded */
    pb_digest key;
    pb_digest released_key; /* see released_keys.h */
    pb_digest tree;         /* of a step that ships nothing: one of those two */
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

/* The build owns the step. `below`, which may be NULL, is copied. */
pb_step *pb_step_new(struct pb_build *build, const char *name, const pb_step_kind *kind,
                     const pb_steps *below, bool ships);
/* It has a layer and a record, but is in no image and in no report. */
pb_step *pb_step_new_draft(struct pb_build *build, const char *name, const pb_step_kind *kind,
                           const pb_steps *below);
void pb_step_free(pb_step *step);
void pb_step_input(pb_step *step, const char *name, const char *format, ...) PB_PRINTF(3);
void pb_step_input_env(pb_step *step, const pb_strings *env);

/* Whether its result is a record, which the scheduler asks for, and not a tree for other steps. */
static inline bool pb_step_has_record(const pb_step *step)
{
    return step->ships || step->kind->judges;
}

void pb_steps_extend(pb_steps *steps, const pb_steps *more);
void pb_steps_release(pb_steps *steps);

/* The start of the name of each input that is the id of a step below. */
#define PB_LAYER_INPUT "the layer "

/* Completes the inputs, except for those ids. */
int pb_step_describe(pb_step *step);
/* Adds those ids. Every step below must have its own. */
void pb_step_input_layers(pb_step *step);
/* Finds the key, and the id too if that takes no work. Every step below must have its id. */
int pb_step_look_up(pb_step *step);
/* Finds the id, which for a shipped step may mean making it. */
int pb_step_identify(pb_step *step);
/* Adds the steps' unpacked trees to `stack`, making what is missing. */
int pb_steps_unpack(const pb_steps *steps, pb_strings *stack);
/* Adds an identified step's layers, in the build's compression and within its size. */
int pb_step_layers(pb_step *step, pb_layers *layers);
json_t *pb_layer_to_json(const pb_layer *layer);
bool pb_layer_parse(const json_t *stored, pb_layer *layer);
int pb_layer_convert(const struct pb_build *build, pb_layer *layer);
/* The layer that a record names. False unless the store still has its blob. */
bool pb_layer_from_record(const struct pb_build *build, const json_t *stored, pb_layer *layer);

/* For `make`. A layer of many `bytes` starts on its way to a registry at once. */
int pb_step_open_layer(pb_step *step, uint64_t bytes, pb_layer_writer **writer);
/* Waits for that upload, or gives it up if the layer was never kept. */
void pb_step_end_upload(pb_step *step);
/* `tree` may be NULL; if not, it must equal the unpacked layer, and is moved. */
int pb_step_keep_layer(pb_step *step, const pb_layer *layer, const char *tree);
int pb_step_keep_tree(pb_step *step, const char *tree);

/* The same for every build of this step of this recipe. */
pb_digest pb_step_family(const pb_step *step);
/* The inputs that a step of this name had when this recipe was last built, or NULL. */
json_t *pb_step_last_inputs(const pb_step *step);
