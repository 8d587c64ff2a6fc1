/*
 * Internal to `import`, which converts a Dockerfile to a recipe.
 *
 * Each stage that the image needs is read, with the stages that it is built on, into a chain of
 * steps. The steps then become the recipe's components, which are built up as JSON and written as
 * YAML.
 *
 * A pb_importing is one pass over the file, on one thread. It owns every string, step and chain
 * that these functions return.
 */
#pragma once

#include "build/build.h"
#include "core/file.h"
#include "core/unicode.h"
#include "dockerfile/shell_text.h"
#include "frontend/dockerfile/parse.h"
#include "gpu/arch.h"
#include "source/docker_patterns.h"

/* A value in two forms: expanded with today's ARGs, and as a recipe template that follows later
 * changes to vars, the base and the arch list. */
typedef struct {
    const char *text, *template;
} pb_value;

typedef PB_LIST(pb_value) pb_values;

typedef struct {
    const char *name;
    pb_value value;
    bool is_from_base;
} pb_variable;

typedef PB_LIST(pb_variable) pb_variables;

typedef struct {
    int line;
    json_t *keys;        /* what it adds to its component; `run` holds templates */
    json_t *env;         /* of its command; NULL unless it is a RUN */
    const char *command; /* a template, which runs in a subshell between `run` and `after` */
    json_t *after;
    const char *text; /* the command and the scripts that it names */
    bool names_tmp, joins_next, joins_previous, is_verified;
} pb_import_step;

typedef struct pb_import_stage {
    const pb_dockerfile_instruction *from, *end;
    const char *name;
    pb_value base; /* the image at its root */
    const struct pb_import_stage *parent;
    bool ships; /* it is the target, or the target is built on it */
} pb_import_stage;

typedef struct {
    const char *dir;
    int line;
} pb_clone;

typedef struct {
    const pb_import_stage *stage, *current;
    const char *name; /* of the component that hands its files on; NULL for the image's chain */
    const char *root; /* "", or the folder that stands for a stage from scratch */
    PB_LIST(pb_import_step *) steps, installs;
    json_t *artifacts;
    int part_line, part; /* the last number given to a source or artifact */

    pb_variables variables, env; /* what commands see, and what the image has */
    pb_strings shell, triggers;
    const char *workdir, *user;
    json_t *settings; /* the recipe's keys for the image's config */
    bool has_own_cmd; /* in the stage that is being read */

    json_t *scripts;      /* the text of copied scripts, by their names */
    json_t *requirements; /* the host's paths of copied text files, by their paths in the image */
    json_t *clone;        /* a source that a checkout may still move */
    PB_LIST(pb_clone) clones;
    int stale_submodules_line; /* of a checkout in that source with no update after it */
    json_t *caches;            /* the index of the step that first mounted each */
    const char *build_dir;     /* where make last ran, */
    size_t build_step;         /* and in which step */
    int apt_lists_line;        /* of the `apt-get update` whose lists Docker would have by now */
    bool cannot_pin_now;       /* a step may have changed what a package manager does */
} pb_import_chain;

typedef struct {
    int line;
    const char *text;
    bool changes_files;
} pb_import_note;

/* What a pass learns too late to act on. The import then starts a new pass, which knows it. */
typedef struct {
    json_t *fixed_args;  /* ARGs whose values decide something at the import */
    json_t *kept_clones; /* lines of the clones that stay commands */
    json_t *bases;       /* the config of each base, or why it cannot be read */
} pb_import_findings;

typedef struct {
    const pb_build_options *options;
    pb_pool *pool;
    const char *path, *context;
    pb_import_findings *findings;
    pb_dockerfile file;
    PB_LIST(pb_import_stage) stages;
    pb_variables global_args;
    pb_arch_list arch;
    PB_LIST(pb_import_chain *) chains; /* the image's comes first */
    pb_import_chain *chain;
    const pb_dockerfile_instruction *at;
    pb_strings ignore_lines;
    pb_docker_patterns *ignored;
    json_t *caches; /* the line that first mounted each */
    json_t *recipe, *functions, *owned;
    PB_LIST(pb_import_note) notes;
    size_t expanded; /* bytes so far */
    pb_error *error; /* the first that ends the import */
} pb_importing;

/* Shorthands for the import's files. The results live as long as `self`. */
#define TEXT(...) ((const char *)pb_pool_own(self->pool, pb_format(__VA_ARGS__)))
#define LITERAL(text) (pb_value_of(self, text).template)
#define WORD(text) pb_importing_word(self, pb_value_of(self, text))
#define PB_SOURCES "\"$PRIMUSBUILD_SOURCES\""

/* import.c. A note names the line on stderr and in the recipe. */
void pb_importing_note(pb_importing *self, bool changes_files, const char *format, ...)
    PB_PRINTF(3);
void pb_importing_note_at(pb_importing *self, int line, const char *warning);
/* Makes the pending error the import's result, located at the current line. */
void pb_importing_stop(pb_importing *self);
json_t *pb_importing_own(pb_importing *self, json_t *value);
/* Resolves `name` against the absolute `dir`, and removes . and .. */
const char *pb_importing_path(pb_importing *self, const char *dir, const char *name);

/* import_values.c */
pb_value pb_value_of(pb_importing *self, const char *literal);
/* Counts expanded text against the size limit. */
void pb_importing_count_bytes(pb_importing *self, size_t bytes);
/* Returns a template for the value as one shell word. */
const char *pb_importing_word(pb_importing *self, pb_value value);
/* Returns the expanded text, for a decision that is made at import. The ARGs in it are frozen: they
 * do not become vars of the recipe. */
const char *pb_importing_freeze(pb_importing *self, pb_value value);
/* Returns the template. If that uses base.* or arch.*, which only commands and variables can,
 * returns the frozen text. */
const char *pb_importing_plain(pb_importing *self, pb_value value);
pb_value pb_importing_expand_with(pb_importing *self, const pb_variables *variables,
                                  const char *word);
pb_value pb_importing_expand(pb_importing *self, const char *word);
pb_value pb_importing_expand_heredoc(pb_importing *self, const pb_heredoc *heredoc);
/* Expands a word and freezes it. */
const char *pb_importing_text(pb_importing *self, const char *word);
/* Splits and expands a command's words as a shell would. Returns false if that takes a real
 * shell. */
bool pb_importing_shell_words(pb_importing *self, const pb_strings *raw, pb_values *words);

/* import_variables.c */
pb_variable *pb_variable_find(const pb_variables *variables, const char *name);
void pb_variable_define(pb_variables *variables, pb_variable variable);
bool pb_is_variable_name(const char *name);
void pb_importing_args(pb_importing *self, pb_variables *variables);
void pb_importing_env(pb_importing *self);
void pb_importing_labels(pb_importing *self);
/* The variables of a RUN. */
json_t *pb_importing_environment(pb_importing *self);
extern const char pb_import_arch_variables[];

/* import_stages.c */
void pb_importing_stages(pb_importing *self);
/* Makes another stage export the files that match `pattern`, and makes `step` unpack them. Returns
 * the folder that docker_unpack fills, as a shell word, or NULL after adding a note. */
const char *pb_importing_take_from_stage(pb_importing *self, pb_import_step *step,
                                         const char *stage, const char *pattern);

/* import_chain.c. It reads the stage into a new chain. */
pb_import_chain *pb_importing_chain(pb_importing *self, const pb_import_stage *stage,
                                    const char *name);
/* Returns the prefix that a base's name needs, if a recipe would otherwise read it differently. */
const char *pb_importing_transport(const char *base);

/* import_steps.c. A new step is for the current line, and in no chain yet. */
pb_import_step *pb_import_step_new(pb_importing *self);
void pb_import_step_add(pb_import_step *step, const char *key, const char *text);
/* Adds a command that may call the shell functions of support/docker-functions.sh. */
void pb_import_step_run(pb_importing *self, pb_import_step *step, const char *format, ...)
    PB_PRINTF(3);
/* Puts the step into one component with all steps of the chain from that index on. */
void pb_import_step_join(pb_importing *self, pb_import_step *step, size_t first);
/* Returns a new name for a source, an artifact or a spare folder of the current line. */
const char *pb_importing_part(pb_importing *self);
/* Takes ownership of `source`, and returns where commands find it, as a shell word. */
const char *pb_import_step_source(pb_importing *self, pb_import_step *step, json_t *source);
/* USER[:GROUP] as chown reads it. */
const char *pb_importing_owner(pb_importing *self, const char *owner);
bool pb_importing_is_root(const pb_importing *self);
/* False, with a note, if the image is built from scratch. */
bool pb_importing_has_shell(pb_importing *self);

/* import_functions.c */
int pb_importing_read_functions(const char *data_dir, json_t *functions);
/* Declares the functions that `commands` call, and returns the templates
 * that define them, each on a line. */
const char *pb_importing_functions(pb_importing *self, const char *commands);

/* import_components.c */
void pb_importing_components(pb_importing *self);
/* The variables that every component gets. */
extern const char pb_import_step_variables[];

/* import_git.c and import_packages.c. They return what is left of a one-line script. */
const char *pb_importing_clones(pb_importing *self, pb_import_step *step, const char *script,
                                bool is_one_line);
/* After this, a checkout no longer changes the commit of the last clone's source. */
void pb_importing_end_clone(pb_importing *self);
void pb_importing_set_ref(pb_importing *self, json_t *source, pb_value ref);
const char *pb_importing_packages(pb_importing *self, const char *script);

void pb_importing_run(pb_importing *self);
void pb_importing_mounts(pb_importing *self, pb_import_step *step);
void pb_importing_copy(pb_importing *self);
