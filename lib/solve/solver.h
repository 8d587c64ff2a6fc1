/* Gives steps their results: from the cache, from elsewhere, or by their own work. A step works at
 * most once, when someone first needs it, and one that fails prints its error at once. All of this
 * may be called from several threads. */
#pragma once

#include "graph/step.h"
#include "solve/record.h"

/* What the solver leaves to its user. Any of these may be NULL. */
typedef struct {
    /* The fields of its records, besides the layer, and then NULL. */
    const pb_field *const *fields;
    /* The key that an earlier release gave the step, and whether a result under it may serve. */
    pb_digest (*former_key)(const pb_step *step);
    bool (*former_result_serves)(pb_step *step, const json_t *record);
    /* A new reference to a record of a shared cache, or NULL. It sets `step->source`. */
    json_t *(*find_shared)(pb_step *step, const pb_digest *key);
    /* Hears that the step's layer could not be unpacked. Returns -1. */
    int (*unpack_failed)(pb_step *step);
    /* Another machine makes such a step, and puts it where `has_result` finds it. */
    bool (*is_remote)(const pb_step *step);
    int (*make_remotely)(pb_step *step, bool (*has_result)(pb_step *step));
    /* Fails if this host cannot run commands. It is asked before anything is downloaded. */
    int (*require_executor)(const pb_step *step);
    /* Called with the new, empty record. */
    int (*before_make)(pb_step *step);
    /* Called with the result, new or cached, before and after the kind's `accept`. */
    void (*announce)(pb_step *step);
    void (*settle)(pb_step *step);
    /* Sends a scheduled step's result on, in a thread that holds up no other step. */
    void (*deliver)(pb_step *step);
} pb_solver_policy;

typedef struct pb_solver {
    const pb_solver_policy *policy;
    const pb_store *store;
    pb_pool *pool;
    const char *project;   /* the same in every build of one file */
    _Atomic int exit_code; /* of the last step that failed */
} pb_solver;

/* Finds the key, and the id too if that takes no work. Every dependency must have its id. */
int pb_step_look_up(pb_step *step);
/* Finds the id, which for a step with a record may mean making it. */
int pb_step_identify(pb_step *step);
/* Adds the steps' unpacked trees to `stack`, making what is missing. */
int pb_steps_unpack(const pb_steps *steps, pb_strings *stack);
/* What a kind without `unpack` gets. */
int pb_step_unpack_layer(pb_step *step);

/* The same for every build of this step of this project. */
pb_digest pb_step_family(const pb_step *step);
/* The inputs that a step of this name had when this project was last built, or NULL. */
json_t *pb_step_last_inputs(const pb_step *step);
