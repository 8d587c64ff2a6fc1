/*
 * Shared caches: --cache-from and --cache-to.
 *
 * A cache entry is stored as an OCI image that is tagged with the step's key. The image has the
 * step's layers, and the entry's JSON in its config. A failure to read or write is only a warning.
 *
 * The build owns the caches. Once they are open, steps on several threads use them at once.
 */
#pragma once

#include "build/context.h"

int pb_shared_caches_open(pb_build *build);
void pb_shared_caches_release(pb_build *build);

/* Returns a new reference to the cache entry under `key`, or NULL. The layer is not downloaded;
 * `step->source` says where it is. */
json_t *pb_shared_cache_find(pb_step *step, const pb_digest *key);
/* If the shared cache could not supply the step's layer, prints the error as a warning, so that
 * pb_build_can_recover can retry. Returns -1. */
int pb_shared_cache_failure(pb_step *step);
/* Adds the keys of the steps whose layers a cache has lost, and returns whether there are any. */
bool pb_shared_cache_distrust_lost(pb_build *build, pb_strings *distrusted);
/* Downloads the layer into the local cache, if the step's result came from a shared one. */
int pb_shared_cache_fetch(pb_step *step, const pb_layer *layer);
/* Uploads the step's result. Returns whether every --cache-to has it now. */
bool pb_shared_cache_publish(pb_step *step);

/* Under --cache-compilers, these download and upload a component's ccache folder. The first does
 * nothing if there is a local one. The second also runs after a failure, since the objects are
 * still useful. */
void pb_shared_cache_fetch_compilers(const pb_step *step);
void pb_shared_cache_publish_compilers(const pb_step *step);

/* These read and write derived data about a step's result, as an entry with no layer. The first
 * returns a new reference, or NULL. */
json_t *pb_shared_cache_find_facts(const pb_step *step, const pb_digest *key);
void pb_shared_cache_publish_facts(const pb_step *step, const pb_digest *key, json_t *facts);
