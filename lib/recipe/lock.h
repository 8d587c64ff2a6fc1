/* The lock file. A pin is a JSON object whose member "for" is the request that it answers. Pins are
 * grouped by owner: base, packages, build_packages or a component. The lock owns every pin that it
 * returns. Only one thread may use it. */
#pragma once

#include "core/json.h"
#include "recipe/recipe.h"

/* The owner of what a Dockerfile's ADD fetches. */
#define PB_DOWNLOADS "downloads"

typedef struct pb_lock pb_lock;

typedef struct {
    bool frozen; /* --locked */
    bool update_all;
    bool only_sources;     /* the pins of the base and packages are kept unchecked */
    pb_strings update;     /* names of owners or packages */
    json_t *variant_pins;  /* in a matrix: collects the pins of the variants so far */
    bool keeps_others;     /* keep the file's other pins, which belong to other variants */
    json_t *platform_pins; /* with several platforms: collects their pins so far */
} pb_lock_policy;

/* `recipe` and `policy` must outlive the lock. */
int pb_lock_open(const pb_recipe *recipe, const pb_lock_policy *policy, pb_lock **lock);
void pb_lock_free(pb_lock *lock);
PB_DEFINE_CLEANUP(pb_lock, pb_lock_free)

/* Sets `pin` to the pin that answers `request`, or to NULL if a new one must be resolved. Under
 * --locked a missing pin is an error. */
int pb_lock_find(pb_lock *lock, const char *owner, const json_t *request, const json_t **pin);
/* Takes ownership of `pin`, and returns it. */
const json_t *pb_lock_add(pb_lock *lock, const char *owner, json_t *request, json_t *pin);
/* Returns the owner's outdated pin that is closest to `request`, so that a changed list of packages
 * keeps the versions of those that stay. Returns NULL if the owner is being updated. */
const json_t *pb_lock_previous(const pb_lock *lock, const char *owner, const json_t *request);
/* Returns a new array of the pin's packages that --update names. */
json_t *pb_lock_packages_to_update(const pb_lock *lock, const json_t *pin);
/* Fails if --update names neither an owner nor a pinned package. */
int pb_lock_check_updates(const pb_lock *lock);
/* Fails, saying that the owner's pin is malformed. */
int pb_lock_damaged(const pb_lock *lock, const char *owner);
/* Adds to the pending error the command that updates the owner's pins. */
int pb_lock_hint_update(const pb_lock *lock, const char *owner);

/* The pins that were found or added, as lists by owner. */
const json_t *pb_lock_pins(const pb_lock *lock);
/* Writes the pins that were found or added, if the file would change. */
int pb_lock_save(pb_lock *lock);
