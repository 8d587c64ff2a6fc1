/* Steps as parts of a build, which owns them, and the layers that they make. */
#pragma once

#include "build/fields.h"
#include "oci/layer_writer.h"
#include "solve/solver.h"

/* `below`, which may be NULL, is copied. With `ships`, its layer is the image's next. */
pb_step *pb_step_new(struct pb_build *build, const char *name, const pb_step_kind *kind,
                     const pb_steps *below, bool ships);
/* It has a layer and a record, but is not added to the image. */
pb_step *pb_step_new_unshipped(struct pb_build *build, const char *name, const pb_step_kind *kind,
                               const pb_steps *below);
/* The same, and it is in no report either. */
pb_step *pb_step_new_draft(struct pb_build *build, const char *name, const pb_step_kind *kind,
                           const pb_steps *below);
/* A part of `whole`, which asks for its result; any thread may call. Nothing of `whole` is in its
 * key, so other steps and recipes can share it. */
pb_step *pb_step_new_part(pb_step *whole, const char *name, const pb_step_kind *kind,
                          const pb_steps *below);
/* Makes or finds a part, unpacks it and sends it on. If it fails, it has printed its own error. */
int pb_part_obtain(pb_step *part);
/* Whether its layer goes to the outputs. */
bool pb_step_is_in_image(const pb_step *step);

/* Adds an identified step's layers, in the build's compression and within its size. */
int pb_step_layers(pb_step *step, pb_layers *layers);
/* The same for one of those that its record holds. */
int pb_step_add_layer(pb_step *step, const json_t *stored, pb_layers *layers);
int pb_layer_convert(const struct pb_build *build, pb_layer *layer);

/* For `make`. A layer of many `bytes` starts on its way to a registry at once. */
int pb_step_open_layer(pb_step *step, uint64_t bytes, pb_layer_writer **writer);
/* `tree` may be NULL; if not, it must equal the unpacked layer, and is moved. */
int pb_step_keep_layer(pb_step *step, const pb_layer *layer, const char *tree);
int pb_step_keep_tree(pb_step *step, const char *tree);
