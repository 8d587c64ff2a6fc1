/*
 * The state that the hooks of one run share. Variables live in this process's own environment.
 *
 * The caller owns a pb_node and releases it, even if pb_node_open fails. The node borrows its
 * options and copies the job. Its pool owns the strings in hooks and events. One thread uses it.
 */
#pragma once

#include "core/json.h"
#include "hook/hook.h"
#include "recipe/yaml.h"
#include "source/secrets.h"

typedef enum { PB_SHELL_HOOK, PB_PYTHON_HOOK, PB_PROGRAM_HOOK, PB_DECLARED_HOOK } pb_hook_kind;

typedef struct {
    const char *name, *path;
    const char *replaces; /* the path of an earlier file of this name */
    pb_hook_kind kind;
    const char *about;
    const char *text; /* of a script: its start */
    const struct pb_declaration *declaration;
    const char *inputs; /* of a declaration: the variables and arguments that it reads */
    unsigned timeout;
    bool skipped; /* by --skip, or because the file is empty */
    bool done;
} pb_hook;

typedef enum {
    PB_DEFAULTED,
    PB_KEPT, /* a default that lost to an existing value */
    PB_FORCED,
    PB_EXTENDED,
    PB_DROPPED,
    PB_FLAGGED,   /* by --env */
    PB_OVERRULED, /* a value that lost to --env */
    PB_ARGUMENT,
    PB_NOTE,
} pb_event_kind;

/* `old` is what the variable held, and `old_author` who had set that; NULL for the environment. */
typedef struct {
    pb_event_kind kind;
    const char *author, *name, *value, *why;
    const char *old, *old_author;
} pb_event;

typedef struct {
    const pb_hook_options *options;
    pb_pool *pool;
    const char *host;
    PB_LIST(pb_hook) hooks;
    const pb_hook *hook; /* the one that runs */
    pb_strings job;      /* the command, without what hooks append */
    pb_strings extra;
    pb_strings wrapped; /* what starts in place of `job`, if anything */
    PB_LIST(pb_event) events;
    json_t *facts; /* by probe, once gathered */
    json_t *record;
    json_t *nccl_conf;            /* once it has been read */
    struct pb_hardware *hardware; /* likewise */
    pb_strings rebuilt;
    pb_strings named_facts; /* by the declaration that is being read */
    pb_masker masker;
} pb_node;

/* Formatted text that lives as long as the node. */
#define pb_node_text(node, ...) ((const char *)pb_pool_own((node)->pool, pb_format(__VA_ARGS__)))

int pb_node_open(pb_node *node, const pb_hook_options *options, const pb_strings *job);
void pb_node_release(pb_node *node);
/* The host's name, with its node rank if it has one. */
const char *pb_node_label(pb_node *node);
/* Returns `text` without secrets and control codes. The copy lives as long as the node. */
const char *pb_node_redact(pb_node *node, const char *text);
/* Prints a warning that names the running hook. */
void pb_node_warn(pb_node *node, const char *format, ...) PB_PRINTF(2);
/* The image's build record, which is empty outside an image. */
int pb_node_record(pb_node *node, const json_t **record);

/* Fills in `hooks`, in their order. */
int pb_catalog_read(pb_node *node);
