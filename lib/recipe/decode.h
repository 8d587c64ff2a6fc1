/* Decodes YAML nodes into the recipe's typed fields, driven by tables of keys. It is internal to
 * lib/recipe. All that a decoder allocates belongs to the recipe's pool. */
#pragma once

#include "recipe/recipe.h"
#include "recipe/yaml.h"

#include <stddef.h>

typedef int pb_decoder(pb_recipe *recipe, const pb_yaml *node, void *field);

/* A table ends with an empty key. */
typedef struct {
    const char *name;
    pb_decoder *decode;
    size_t offset;
} pb_key;

int pb_decode_map(pb_recipe *recipe, const pb_yaml *node, const pb_key *keys, void *object);
int pb_decode_expect(const pb_yaml *node, pb_yaml_kind kind);

/* A lone value counts as a list of one. */
size_t pb_decode_length(const pb_yaml *node);
const pb_yaml *pb_decode_item(const pb_yaml *node, size_t index);

#define PB_DECODE_LIST(recipe, node, list, decode_item)                                            \
    ({                                                                                             \
        int result_ = 0;                                                                           \
        PB_POOL_LIST((recipe)->pool, list, pb_decode_length(node));                                \
        for (size_t i_ = 0; result_ == 0 && i_ < (list).count; i_++)                               \
            result_ = decode_item(recipe, pb_decode_item(node, i_), &(list).items[i_]);            \
        result_;                                                                                   \
    })

pb_decoder pb_decode_ignored;
pb_decoder pb_decode_template, pb_decode_text;   /* pb_text */
pb_decoder pb_decode_host_path;                  /* pb_text, relative to its recipe file */
pb_decoder pb_decode_inner_path;                 /* pb_text, as pb_path_inside gives it */
pb_decoder pb_decode_image_path;                 /* pb_text, absolute */
pb_decoder pb_decode_templates, pb_decode_texts; /* pb_texts */
pb_decoder pb_decode_words;                      /* pb_texts, also split at commas and spaces */
pb_decoder pb_decode_shell;                      /* pb_texts */
pb_decoder pb_decode_flag;                       /* bool */
pb_decoder pb_decode_choice;                     /* int: 0 or 1 */
pb_decoder pb_decode_count;                      /* int */
pb_decoder pb_decode_sha256;                     /* pb_digest */
pb_decoder pb_decode_owner;                      /* pb_owner */
pb_decoder pb_decode_labels, pb_decode_env;      /* pb_settings */

/* These have files of their own. */
pb_decoder pb_decode_package_set, pb_decode_pip_check, pb_decode_sources, pb_decode_components;
pb_decoder pb_decode_build_system, pb_decode_build_options, pb_decode_memory;
pb_decoder pb_decode_device_code, pb_decode_test, pb_decode_artifacts, pb_decode_uses;
/* Adds the artifact that the component's build system implies, such as `wheels`. */
void pb_artifacts_complete(pb_component *component);

int pb_check_variable_name(const pb_yaml *key);
