/*
 * Creates a build's steps, and stores and retrieves their layers.
 *
 * The build owns every step. `name` and `kind` are borrowed, and must outlive the build. Steps are
 * created on one thread while the file is lowered; only parts are created later, by any thread.
 */
#pragma once

#include "build/fields.h"
#include "oci/layer_writer.h"
#include "solve/solver.h"

/* `below`, which may be NULL, is copied. With `ships`, its layer is the image's next. */
pb_step *pb_step_new(struct pb_build *build, const char *name, const pb_step_kind *kind,
                     const pb_steps *below, bool ships);
/* Creates a step that has a layer and a cache entry, but is not added to the image. */
pb_step *pb_step_new_unshipped(struct pb_build *build, const char *name, const pb_step_kind *kind,
                               const pb_steps *below);
/* Creates a draft: an unshipped step that also appears in no report. */
pb_step *pb_step_new_draft(struct pb_build *build, const char *name, const pb_step_kind *kind,
                           const pb_steps *below);
/* Creates a part: a step that `parent` needs for one of its layers. Nothing of `parent` is in the
 * part's key, so other steps and recipes can share it. */
pb_step *pb_step_new_part(pb_step *parent, const char *name, const pb_step_kind *kind,
                          const pb_steps *below);
/* Builds or looks up a part, unpacks it and uploads it. If the part fails, it prints its own
 * error. */
int pb_part_obtain(pb_step *part);
/* Whether the step's layer goes to the outputs. */
bool pb_step_is_in_image(const pb_step *step);

/* Adds a finished step's layers, in the build's compression and split at --max-layer-size. */
int pb_step_layers(pb_step *step, pb_layers *layers);
/* The same, for one layer of the step's cache entry. */
int pb_step_add_layer(pb_step *step, const json_t *stored, pb_layers *layers);
int pb_layer_convert(const struct pb_build *build, pb_layer *layer);

/* Opens a writer, which the caller frees. If `bytes` is large, the upload to a registry starts
 * while the layer is written. */
int pb_step_open_layer(pb_step *step, uint64_t bytes, pb_layer_writer **writer);
/* Makes `layer` the step's result. `tree` may be NULL; if not, it must equal the unpacked layer,
 * and is moved into the cache. */
int pb_step_keep_layer(pb_step *step, const pb_layer *layer, const char *tree);
int pb_step_keep_tree(pb_step *step, const char *tree);
