/*
 * Rebuilds one component at launch, from the rebuild kit in its image.
 *
 * rebuild.c owns the pb_rebuild, with its JSON, arch list, log and tail. Its strings belong to the
 * node.
 */
#pragma once

#include "gpu/arch.h"
#include "hook/node.h"

typedef struct {
    pb_node *node;
    const char *name;
    const char *stem;   /* the name as variables spell it */
    const char *kit;    /* the folder of build.json, source/ and patches/ */
    json_t *build_json; /* the kit's description of the build */
    pb_arch_list arch;
    const char *commit; /* NULL for the kit's own source */
    const char *dir;    /* in the node's cache */
    const char *prefix;
    FILE *log;
    pb_strings tail; /* of the last command's output */
} pb_rebuild;

/* Sets `commit` from COMPONENT_COMMIT or COMPONENT_REF. */
int pb_rebuild_choose_commit(pb_rebuild *self);
/* Writes the patched source into the new folder `dir`. */
int pb_rebuild_write_source(pb_rebuild *self, const char *dir);
/* Fills `prefix`, and verifies its device code. */
int pb_rebuild_make(pb_rebuild *self);

/* Runs a command into the log. Returns its exit status, or -1. */
int pb_rebuild_try(pb_rebuild *self, const char *dir, const pb_strings *env,
                   const char *const *argv);
/* Runs a command, and fails with the end of its output. `what` names the command in that
 * message. */
int pb_rebuild_run(pb_rebuild *self, const char *what, const char *dir, const pb_strings *env,
                   const char *const *argv);
/* Fills in the prefix and the arch list. The text lives as long as the node. */
int pb_rebuild_expand(const pb_rebuild *self, const char *given, const char **text);
