/* The lock file. A pin is a JSON object whose member "for" is the request that it answers, filed
 * under its owner: base, packages, build_packages or a component. Not for use by several threads.
 */
#pragma once

#include "core/json.h"
#include "recipe/recipe.h"

/* The owner of what a Dockerfile's ADD fetches. */
#define PB_DOWNLOADS "downloads"

typedef struct pb_lock pb_lock;

typedef struct {
    bool frozen; /* --locked */
    bool update_all;
    bool only_sources; /* the pins of the base and packages are not asked for, and stay */
    pb_strings update; /* owners, and else packages */
    json_t *carried;   /* in a matrix: it gathers the pins of the variants so far */
    bool keeps_others; /* the file's other pins are those of other variants */
    json_t *settled;   /* among several platforms: it gathers the pins of those so far */
} pb_lock_policy;

/* `recipe` and `policy` must outlive the lock. */
int pb_lock_open(const pb_recipe *recipe, const pb_lock_policy *policy, pb_lock **lock);
void pb_lock_free(pb_lock *lock);
PB_DEFINE_CLEANUP(pb_lock, pb_lock_free)

/* Sets `pin` to the one that answers `request`, which the lock owns, or to NULL when a new one
 * must be made. Fails in place of that under --locked. */
int pb_lock_find(pb_lock *lock, const char *owner, const json_t *request, const json_t **pin);
/* Takes `pin`, and returns it. */
const json_t *pb_lock_add(pb_lock *lock, const char *owner, json_t *request, json_t *pin);
/* The owner's outdated pin that is closest to `request`, unless the owner is to be updated: a
 * changed list of packages keeps the versions of those that stay. */
const json_t *pb_lock_previous(const pb_lock *lock, const char *owner, const json_t *request);
/* Returns a new array of the pin's packages that --update names. */
json_t *pb_lock_packages_to_move(const pb_lock *lock, const json_t *pin);
/* Fails if --update names neither an owner nor a pinned package. */
int pb_lock_check_updates(const pb_lock *lock);
/* For a pin that does not hold what it should. */
int pb_lock_damaged(const pb_lock *lock, const char *owner);
/* Adds to the pending error how to move the owner's pins. */
int pb_lock_hint_update(const pb_lock *lock, const char *owner);

/* Those that were found or added, as lists by owner. */
const json_t *pb_lock_pins(const pb_lock *lock);
/* Writes the pins that were found or added, if the file would change. */
int pb_lock_save(pb_lock *lock);
