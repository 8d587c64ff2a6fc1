/* Manifests, indexes and configs. Docker's and OCI's media types are read, and OCI's are written. A
 * function named _new returns a new reference. A pb_image owns its config and its list. */
#pragma once

#include "core/json.h"
#include "core/platform.h"
#include "oci/layer.h"

#define PB_MANIFEST_TYPE "application/vnd.oci.image.manifest.v1+json"
#define PB_INDEX_TYPE "application/vnd.oci.image.index.v1+json"
#define PB_DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define PB_TAG_ANNOTATION "org.opencontainers.image.ref.name"

typedef PB_LIST(pb_layer) pb_layers;

typedef struct {
    json_t *config;
    pb_layers layers;
} pb_image;

void pb_image_release(pb_image *image);

/* A config with a PATH and nothing else. */
json_t *pb_config_new(const pb_platform *platform);
json_t *pb_manifest_new(const pb_digest *config, size_t config_size, const pb_layers *layers);

json_t *pb_descriptor_new(const char *type, const pb_digest *digest, json_int_t size);
int pb_descriptor_digest(const json_t *descriptor, pb_digest *digest);
/* Pairs the manifest's layers with the diff_ids of `image->config`. */
int pb_manifest_read_layers(const json_t *manifest, pb_image *image);
/* The first entry for that platform. */
int pb_index_choose_platform(const json_t *index, const pb_platform *wanted, pb_digest *digest);
/* The entry of a layout's index that has `tag`; with no tag, its only one, else "latest". */
int pb_index_choose_tag(const json_t *index, const char *tag, pb_digest *digest);
