/* The settings of containers-registries.conf(5) and its drop-in files. They are read once, and a
 * rule's strings live as long as the process. Threads may call these at once. */
#pragma once

#include "core/json.h"
#include "oci/location.h"

/* The "helper" that stands for the login files. */
#define PB_AUTH_FILES_HELPER "containers-auth.json"

/* The [[registry]] table with the longest prefix of an image's name; all zero if there is none. */
typedef struct {
    const char *file, *prefix;
    const char *location; /* NULL if the name stays */
    bool is_insecure, is_blocked;
    /* Each has "location" and "pull-from-mirror", and may have "insecure". */
    const json_t *mirrors;
} pb_registry_rule;

int pb_registries_conf_find(const pb_location *image, pb_registry_rule *rule);
/* The image's name with `location` in place of the rule's prefix. */
char *pb_registry_rule_rewrite(const pb_registry_rule *rule, const pb_location *image,
                               const char *location);
/* Fails, saying which file blocks the registry. */
int pb_registry_rule_refuse(const pb_registry_rule *rule);

/* The credential helpers, in the order in which they are asked. */
int pb_registries_conf_helpers(pb_strings *helpers);
