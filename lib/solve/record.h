/* A step's record: its layer, and facts about it. The caches hold it as JSON, and each member is
 * declared once as a field, with its type. */
#pragma once

#include "oci/layer.h"
#include "store/store.h"

typedef struct {
    const char *name; /* in the caches, so it never changes */
    json_type type;   /* JSON_TRUE for a flag */
    /* A step's id is made of its layer, and of the fields that say so. */
    enum { PB_NOT_IN_ID, PB_BESIDE_LAYER_IN_ID, PB_WHOLE_ID } role;
} pb_field;

extern const pb_field pb_field_layer;
/* In place of that: several layers, bottom first, each with a "name". */
extern const pb_field pb_field_parts;

/* These take a NULL record, and give NULL for a field that it lacks. */
json_t *pb_record_get(const json_t *record, const pb_field *field);
const char *pb_record_text(const json_t *record, const pb_field *field);
/* An array or object, which is added empty if it is absent. */
json_t *pb_record_member(json_t *record, const pb_field *field);
/* Takes `value`. For NULL, which stands for a failure, it returns -1. */
int pb_record_set(json_t *record, const pb_field *field, json_t *value);

/* In these two, `fields` ends with NULL. A member that is none of them may be of a later release,
 * and is left alone. */
bool pb_record_is_well_typed(const json_t *record, const pb_field *const *fields);
pb_digest pb_record_id(const json_t *record, const pb_field *const *fields);

/* A new array of its stored layers, whether it has none, one or parts. */
json_t *pb_record_layers(const json_t *record);
/* Returns whether the record has a single layer. */
bool pb_record_layer(const json_t *record, pb_layer *layer);
json_t *pb_layer_to_json(const pb_layer *layer);
bool pb_layer_parse(const json_t *stored, pb_layer *layer);
/* The same, but false unless the store still has its blob. */
bool pb_layer_from_record(const pb_store *store, const json_t *stored, pb_layer *layer);
