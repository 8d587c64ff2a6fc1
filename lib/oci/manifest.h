/* Manifests, indexes and configs. Docker's media types are read; OCI's are written. */
#pragma once

#include "core/json.h"
#include "oci/layer.h"

#define PB_MANIFEST_TYPE "application/vnd.oci.image.manifest.v1+json"
#define PB_INDEX_TYPE "application/vnd.oci.image.index.v1+json"
#define PB_DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define PB_TAG_ANNOTATION "org.opencontainers.image.ref.name"

#if defined(__x86_64__)
#define PB_ARCHITECTURE "amd64"
#elif defined(__aarch64__)
#define PB_ARCHITECTURE "arm64"
#else
#error "primusbuild supports x86-64 and AArch64"
#endif

typedef PB_LIST(pb_layer) pb_layers;

typedef struct {
    json_t *config;
    pb_layers layers;
} pb_image;

void pb_image_release(pb_image *image);

/* Whether OS/ARCH[/VARIANT], or a lone ARCH, names the one that this program builds for. */
bool pb_platform_is_ours(const char *platform);
/* A config for this platform with a PATH and nothing else. */
json_t *pb_config_new(void);
json_t *pb_manifest_new(const pb_digest *config, size_t config_size, const pb_layers *layers);
/* An index's entry for a manifest. */
json_t *pb_index_entry_new(const pb_digest *manifest, size_t size, const char *tag);

json_t *pb_descriptor_new(const char *type, const pb_digest *digest, json_int_t size);
int pb_descriptor_digest(const json_t *descriptor, pb_digest *digest);
/* Pairs the manifest's layers with the diff_ids of `image->config`. */
int pb_manifest_read_layers(const json_t *manifest, pb_image *image);
/* The first entry for this platform. */
int pb_index_choose_platform(const json_t *index, pb_digest *digest);
/* The entry of a layout's index that has `tag`; with no tag, its only one, else "latest". */
int pb_index_choose_tag(const json_t *index, const char *tag, pb_digest *digest);
