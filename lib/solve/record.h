/* A step's cache entry, which the code calls its record: its layer, and what else is known about
 * the result. The caches store it as JSON. Each member is declared once, as a pb_field with its
 * type. Values that are returned are borrowed from the entry, unless a comment says "new". */
#pragma once

#include "oci/layer.h"
#include "store/store.h"

typedef struct {
    const char *name; /* stored in caches, so it never changes */
    json_type type;   /* JSON_TRUE for a flag */
    /* Whether the field enters the step's id: not at all, beside the layer, or alone. */
    enum { PB_NOT_IN_ID, PB_BESIDE_LAYER_IN_ID, PB_WHOLE_ID } role;
} pb_field;

extern const pb_field pb_field_layer;
/* Replaces that field in a step with several layers. They are bottom first, each with a "name". */
extern const pb_field pb_field_parts;

/* These accept a NULL entry, and return NULL for a field that is absent. */
json_t *pb_record_get(const json_t *record, const pb_field *field);
const char *pb_record_text(const json_t *record, const pb_field *field);
/* An array or object, which is added empty if it is absent. */
json_t *pb_record_member(json_t *record, const pb_field *field);
/* Takes ownership of `value`. Returns -1 if that is NULL, which stands for an earlier failure. */
int pb_record_set(json_t *record, const pb_field *field, json_t *value);

/* In these two, `fields` ends with NULL. Other members may come from a later release, and are
 * ignored. */
bool pb_record_is_well_typed(const json_t *record, const pb_field *const *fields);
pb_digest pb_record_id(const json_t *record, const pb_field *const *fields);

/* Returns a new array with copies of the entry's layers. There may be none, one or several. */
json_t *pb_record_layers(const json_t *record);
/* Fills in `layer` and returns true if the entry has a single layer. */
bool pb_record_layer(const json_t *record, pb_layer *layer);
json_t *pb_layer_to_json(const pb_layer *layer);
bool pb_layer_parse(const json_t *stored, pb_layer *layer);
/* Like pb_layer_parse, but also returns false if the store no longer has the blob. */
bool pb_layer_from_record(const pb_store *store, const json_t *stored, pb_layer *layer);
