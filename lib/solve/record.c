#include "solve/record.h"

#include "oci/manifest.h"

#include <assert.h>

const pb_field pb_field_layer = {"layer", JSON_OBJECT};
const pb_field pb_field_parts = {"parts", JSON_ARRAY};

json_t *pb_record_get(const json_t *record, const pb_field *field)
{
    return json_object_get(record, field->name);
}

const char *pb_record_text(const json_t *record, const pb_field *field)
{
    return json_string_value(pb_record_get(record, field));
}

json_t *pb_record_member(json_t *record, const pb_field *field)
{
    return pb_json_member(record, field->name,
                          field->type == JSON_ARRAY ? json_array() : json_object());
}

int pb_record_set(json_t *record, const pb_field *field, json_t *value)
{
    assert(!value || json_typeof(value) == field->type);
    return json_object_set_new(record, field->name, value);
}

static bool has_its_type(const json_t *record, const pb_field *field)
{
    const json_t *value = pb_record_get(record, field);
    return !value || json_typeof(value) == field->type;
}

bool pb_record_is_well_typed(const json_t *record, const pb_field *const *fields)
{
    for (; fields && *fields; fields++)
        if (!has_its_type(record, *fields))
            return false;
    return json_is_object(record) && has_its_type(record, &pb_field_layer) &&
           has_its_type(record, &pb_field_parts);
}

pb_digest pb_record_id(const json_t *record, const pb_field *const *fields)
{
    PB_AUTO_JSON json_t *content =
        json_pack("[O?]", json_object_get(pb_record_get(record, &pb_field_layer), "diff_id"));
    PB_JSON_EACH (part, pb_record_get(record, &pb_field_parts))
        json_array_append(content, json_object_get(part, "diff_id"));
    for (; fields && *fields; fields++) {
        json_t *value = pb_record_get(record, *fields);
        if ((*fields)->role == PB_WHOLE_ID && value)
            return pb_json_digest(value);
        if ((*fields)->role == PB_BESIDE_LAYER_IN_ID)
            json_array_append(content, value ?: json_null());
    }
    return pb_json_digest(content);
}

json_t *pb_record_layers(const json_t *record)
{
    json_t *layers = json_array();
    /* Copies, because one thread may unpack a step while another uploads it. */
    json_array_append_new(layers, json_deep_copy(pb_record_get(record, &pb_field_layer)));
    PB_JSON_EACH (part, pb_record_get(record, &pb_field_parts))
        json_array_append_new(layers, json_deep_copy(part));
    return layers;
}

bool pb_record_layer(const json_t *record, pb_layer *layer)
{
    return pb_layer_parse(pb_record_get(record, &pb_field_layer), layer);
}

json_t *pb_layer_to_json(const pb_layer *layer)
{
    return json_pack("{s:s, s:s, s:I, s:s}", "diff_id", layer->diff_id.text, "digest",
                     layer->digest.text, "size", (json_int_t)layer->size, "compression",
                     pb_compression_name(layer->compression));
}

bool pb_layer_parse(const json_t *stored, pb_layer *layer)
{
    layer->size = json_integer_value(json_object_get(stored, "size"));
    layer->compression = pb_equal(pb_json_text(stored, "compression"), "zstd") ? PB_ZSTD : PB_GZIP;
    return stored && pb_digest_parse(pb_json_text(stored, "diff_id"), &layer->diff_id) == 0 &&
           pb_descriptor_digest(stored, &layer->digest) == 0;
}

bool pb_layer_from_record(const pb_store *store, const json_t *stored, pb_layer *layer)
{
    return pb_layer_parse(stored, layer) && pb_store_has_blob(store, &layer->digest, layer->size);
}
