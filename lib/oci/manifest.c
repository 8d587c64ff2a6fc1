#include "oci/manifest.h"

#define LAYER_TYPE "application/vnd.oci.image.layer.v1.tar"

void pb_image_release(pb_image *image)
{
    json_decref(image->config);
    free(image->layers.items);
    *image = (pb_image){0};
}

json_t *pb_config_new(const pb_platform *platform)
{
    return json_pack("{s:s, s:s, s:{s:[s]}, s:{s:s, s:[]}}", "architecture", platform->cpu, "os",
                     "linux", "config", "Env", "PATH=" PB_DEFAULT_PATH, "rootfs", "type", "layers",
                     "diff_ids");
}

json_t *pb_descriptor_new(const char *type, const pb_digest *digest, json_int_t size)
{
    return json_pack("{s:s, s:s, s:I}", "mediaType", type, "digest", digest->text, "size", size);
}

json_t *pb_manifest_new(const pb_digest *config, size_t config_size, const pb_layers *layers)
{
    static const char *const types[] = {LAYER_TYPE, LAYER_TYPE "+gzip", LAYER_TYPE "+zstd"};
    json_t *list = json_array();
    PB_EACH (layer, *layers)
        json_array_append_new(
            list, pb_descriptor_new(types[layer->compression], &layer->digest, layer->size));
    return json_pack("{s:i, s:s, s:o, s:o}", "schemaVersion", 2, "mediaType", PB_MANIFEST_TYPE,
                     "config",
                     pb_descriptor_new("application/vnd.oci.image.config.v1+json", config,
                                       (json_int_t)config_size),
                     "layers", list);
}

int pb_descriptor_digest(const json_t *descriptor, pb_digest *digest)
{
    return pb_digest_parse(pb_json_text(descriptor, "digest"), digest);
}

int pb_manifest_read_layers(const json_t *manifest, pb_image *image)
{
    const json_t *listed = json_object_get(manifest, "layers");
    const json_t *diff_ids = json_object_get(json_object_get(image->config, "rootfs"), "diff_ids");
    if (json_array_size(listed) != json_array_size(diff_ids))
        return pb_fail("its manifest lists %zu layers and its config %zu; it is no runnable image",
                       json_array_size(listed), json_array_size(diff_ids));
    for (size_t i = 0; i < json_array_size(listed); i++) {
        const json_t *descriptor = json_array_get(listed, i);
        const char *type = pb_json_text(descriptor, "mediaType") ?: "";
        pb_layer layer = {.size = json_integer_value(json_object_get(descriptor, "size"))};
        layer.compression = pb_ends_with(type, "gzip")   ? PB_GZIP
                            : pb_ends_with(type, "zstd") ? PB_ZSTD
                                                         : PB_UNCOMPRESSED;
        if (layer.compression == PB_UNCOMPRESSED && !pb_ends_with(type, ".tar"))
            return pb_fail("it has a layer of the type \"%s\", which is not a plain tar", type);
        PB_TRY(pb_descriptor_digest(descriptor, &layer.digest));
        PB_TRY(pb_digest_parse(json_string_value(json_array_get(diff_ids, i)), &layer.diff_id));
        PB_PUSH(image->layers, layer);
    }
    return 0;
}

int pb_index_choose_platform(const json_t *index, const pb_platform *wanted, pb_digest *digest)
{
    PB_AUTO(pb_strings) offered = {0};
    const json_t *unlabelled = NULL;
    PB_JSON_EACH (entry, json_object_get(index, "manifests")) {
        const json_t *platform = json_object_get(entry, "platform");
        const char *os = pb_json_text(platform, "os") ?: "unknown";
        const char *cpu = pb_json_text(platform, "architecture") ?: "unknown";
        const char *variant = pb_json_text(platform, "variant") ?: "";
        /* A higher variant would not run on every node. */
        bool baseline = !*variant || pb_equal(variant, "v1") || pb_equal(variant, "v8");
        if (pb_equal(os, "linux") && pb_equal(cpu, wanted->cpu) && baseline)
            return pb_descriptor_digest(entry, digest);
        if (!platform && !unlabelled && !json_object_get(entry, "artifactType"))
            unlabelled = entry;
        if (!pb_equal(os, "unknown"))
            pb_strings_addf(&offered, "%s/%s%s%s", os, cpu, *variant ? "/" : "", variant);
    }
    if (unlabelled)
        return pb_descriptor_digest(unlabelled, digest);
    PB_AUTO_FREE char *list = pb_strings_join(&offered, ", ");
    return pb_fail("it has no image for %s, only for: %s", wanted->name, list),
           pb_error_set_kind(PB_ERROR_OTHER_PLATFORM);
}

int pb_index_choose_tag(const json_t *index, const char *tag, pb_digest *digest)
{
    const json_t *entries = json_object_get(index, "manifests");
    if (!tag && json_array_size(entries) == 1)
        return pb_descriptor_digest(json_array_get(entries, 0), digest);
    PB_AUTO(pb_strings) tags = {0};
    PB_JSON_EACH (entry, entries) {
        const char *name = pb_json_text(json_object_get(entry, "annotations"), PB_TAG_ANNOTATION);
        if (pb_equal(name, tag ?: "latest"))
            return pb_descriptor_digest(entry, digest);
        if (name)
            pb_strings_add(&tags, name);
    }
    PB_AUTO_FREE char *list = pb_strings_join(&tags, ", ");
    return pb_fail("it has no tag \"%s\"; its tags are: %s", tag ?: "latest",
                   *list ? list : "none");
}
