/* What the files that read a Dockerfile share. The recipe grows as JSON, and is written as YAML. */
#pragma once

#include "build/build.h"
#include "dockerfile/syntax.h"
#include "gpu/arch.h"

typedef struct {
    const char *dir;
    int line;
} pb_clone;

typedef struct {
    const pb_build_options *options;
    pb_pool *pool;
    const char *path, *context;
    const pb_instruction *at;
    int first_in_tmp,
        last_in_tmp; /* lines; those between are one component, since /tmp never ships */

    pb_variables global_args, variables;
    pb_strings shell;
    const char *workdir, *user;
    bool workdir_is_new, is_incomplete;
    pb_arch_list arch;
    json_t *recipe;
    json_t *component; /* the last */
    int component_line;
    json_t *clone; /* a source that a checkout may still move */
    PB_LIST(pb_clone) clones;
    pb_strings *kept_clones; /* the lines of those that stay commands */
    bool has_own_cmd;        /* in this stage */
    pb_buffer notes;
    pb_strings messages;
    size_t expanded; /* by pb_word_expand */
} pb_importing;

/* For these files alone. It lives as long as `self`. */
#define TEXT(...) ((const char *)pb_pool_own(self->pool, pb_format(__VA_ARGS__)))

/* Names the line on stderr and in the recipe. */
void pb_importing_note(pb_importing *self, bool changes_files, const char *format, ...)
    PB_PRINTF(3);
pb_value pb_importing_expand(pb_importing *self, const char *word);
/* The template, unless it uses what only commands and variables can. */
const char *pb_importing_plain(pb_importing *self, pb_value value);
/* Takes the flags off the front of `*rest`, as NAME=VALUE. */
pb_strings pb_importing_flags(pb_importing *self, const char **rest);
/* The words of a JSON array; none if it is not one. */
bool pb_importing_array(const char *text, pb_strings *words);

/* An ARG does not replace an ENV. */
void pb_variable_define(pb_variables *variables, pb_variable variable);
void pb_importing_args(pb_importing *self, pb_variables *variables);
void pb_importing_env(pb_importing *self);
/* The NAME=VALUE pairs of an ENV or LABEL. */
pb_variables pb_importing_pairs(pb_importing *self);

/* `name` as seen from the absolute `dir`, without . and .. */
const char *pb_importing_path(pb_importing *self, const char *dir, const char *name);

const char *pb_importing_quote(pb_importing *self, const char *word);
/* Whether one of its words is one of these, which spaces separate. */
bool pb_script_mentions(const char *script, const char *programs);
/* The instruction's component; then its sources, and its command. */
bool pb_importing_open(pb_importing *self);
const char *pb_importing_source(pb_importing *self, json_t *source);
void pb_importing_command(pb_importing *self, const char *command, bool is_joined);
/* The script, with sources in the place of its clones. */
const char *pb_importing_clones(pb_importing *self, const char *script, bool is_one_line);

void pb_importing_run(pb_importing *self);
void pb_importing_copy(pb_importing *self);
/* Makes a WORKDIR that no instruction has used. */
void pb_importing_settle_workdir(pb_importing *self);

char *pb_yaml_from_json(const json_t *map);
