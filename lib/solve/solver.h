/* Gives steps their results: from the cache, from a shared cache or another host, or by building
 * them. A step is built at most once, when it is first needed, and one that fails prints its error
 * at once. Any thread may call these functions. The solver borrows its policy, store and pool. */
#pragma once

#include "graph/step.h"
#include "solve/record.h"

/* The callbacks through which the solver reaches the rest of a build. Any may be NULL. */
typedef struct {
    /* The fields that cache entries have besides the layer, ending with NULL. */
    const pb_field *const *fields;
    /* The key that an earlier release gave the step, and whether an entry under it may be used. */
    pb_digest (*former_key)(const pb_step *step);
    bool (*former_result_serves)(pb_step *step, const json_t *record);
    /* Returns a new reference to an entry of a shared cache, or NULL. It sets `step->source`. */
    json_t *(*find_shared)(pb_step *step, const pb_digest *key);
    /* Called when the step's layer could not be unpacked. Returns -1. */
    int (*unpack_failed)(pb_step *step);
    /* Another host builds a remote step, and publishes it where `has_result` finds it. */
    bool (*is_remote)(const pb_step *step);
    int (*make_remotely)(pb_step *step, bool (*has_result)(pb_step *step));
    /* Fails if this host cannot run commands. It is called before anything is downloaded. */
    int (*require_executor)(const pb_step *step);
    /* Called before the kind's `make`, when the step has a new, empty cache entry. */
    int (*before_make)(pb_step *step);
    /* Called with the result, new or cached, before and after the kind's `accept`. */
    void (*announce)(pb_step *step);
    void (*settle)(pb_step *step);
    /* Uploads a scheduled step's result. It runs on a thread that blocks no other step. */
    void (*deliver)(pb_step *step);
} pb_solver_policy;

typedef struct pb_solver {
    const pb_solver_policy *policy;
    const pb_store *store;
    pb_pool *pool;
    const char *project;   /* identifies the recipe or Dockerfile across builds */
    _Atomic int exit_code; /* of the last step that failed */
} pb_solver;

/* Computes the key, and sets the id too if no build is needed for that. Every dependency must have
 * its id. */
int pb_step_look_up(pb_step *step);
/* Sets the step's id, and builds the step if that is the only way to learn it. */
int pb_step_identify(pb_step *step);
/* Adds the steps' unpacked trees to `stack`, making what is missing. */
int pb_steps_unpack(const pb_steps *steps, pb_strings *stack);
/* The default for a kind that has no `unpack`. */
int pb_step_unpack_layer(pb_step *step);

/* A digest that is the same in every build of this step of this project. */
pb_digest pb_step_family(const pb_step *step);
/* Returns a new reference to the inputs that the step had in this project's last build, or NULL. */
json_t *pb_step_last_inputs(const pb_step *step);
