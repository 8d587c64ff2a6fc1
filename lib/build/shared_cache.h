/* --cache-from and --cache-to. A step's entry is an image of at most one layer, tagged with its
 * key, whose config holds its record. Whatever goes wrong here is a warning. */
#pragma once

#include "build/context.h"

int pb_shared_caches_open(pb_build *build);
void pb_shared_caches_release(pb_build *build);

/* A new reference to the step's record under `key`, or NULL. Its layer stays where it is, at
 * `step->source`. */
json_t *pb_shared_cache_find(pb_step *step, const pb_digest *key);
/* If the cache has failed to give the step's layer, the error becomes a warning, and
 * pb_build_can_recover. Returns -1. */
int pb_shared_cache_failure(pb_step *step);
/* Adds the steps whose layers a cache has lost, and returns whether there are any. */
bool pb_shared_cache_distrust_lost(pb_build *build, pb_strings *distrusted);
/* Brings the layer into the store. */
int pb_shared_cache_fetch(pb_step *step, const pb_layer *layer);
/* Returns whether every cache that is written has it now. */
bool pb_shared_cache_publish(pb_step *step);

/* Under --cache-compilers. The first does nothing where the component has a ccache already.
 * The second serves a step that has failed too, since what it has compiled is worth as much. */
void pb_shared_cache_fetch_compilers(const pb_step *step);
void pb_shared_cache_publish_compilers(const pb_step *step);

/* What was learnt about a step's result, as an object with no layers. NULL if no cache has it. */
json_t *pb_shared_cache_find_facts(const pb_step *step, const pb_digest *key);
void pb_shared_cache_publish_facts(const pb_step *step, const pb_digest *key, json_t *facts);
