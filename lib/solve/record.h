/* A layer as a step's record holds it. */
#pragma once

#include "oci/layer.h"
#include "store/store.h"

json_t *pb_layer_to_json(const pb_layer *layer);
bool pb_layer_parse(const json_t *stored, pb_layer *layer);
/* The same, but false unless the store still has its blob. */
bool pb_layer_from_record(const pb_store *store, const json_t *stored, pb_layer *layer);
