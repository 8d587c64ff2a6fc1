/*
 * Internal to the Dockerfile front end: stages, and the function that lowers each instruction.
 *
 * A pb_lowering owns its stages, and exists on one thread during pb_dockerfile_lower. Whatever a
 * step keeps must therefore come from the build's pool. Returned `const char *` strings do.
 */
#pragma once

#include "frontend/dockerfile/lower.h"
#include "frontend/dockerfile/parse.h"
#include "ops/copy.h"

typedef pb_dockerfile_instruction pb_line;

/* A stage: an image under construction, which each instruction changes. */
typedef struct {
    const char *name;          /* or NULL */
    const pb_line *from, *end; /* its instructions lie between these */
    enum { PB_STAGE_NEW, PB_STAGE_OPEN, PB_STAGE_DONE } state;
    pb_base *root;
    pb_steps steps;  /* bottom first */
    json_t *config;  /* with the root's history */
    json_t *history; /* as in pb_base */
    pb_strings env;  /* what commands see: ENV and ARG */
    pb_strings arguments;
    bool has_own_command, is_uncached;
    const pb_platform *platform;
} pb_stage;

typedef struct {
    pb_build *build;
    const char *path;
    pb_dockerfile file;
    const pb_context_folder *context;
    pb_strings arguments; /* those of --build-arg, and the proxies of Docker's client */
    pb_strings globals;   /* the ARGs before the first FROM */
    PB_LIST(pb_stage) stages;
    PB_LIST(pb_stage *) images; /* with no instructions, named by their reference */
    json_t *step_names;
    pb_position at; /* of the current instruction, or of the FROM that triggered it */
    bool loses_owners;
    pb_strings declared; /* the names of the ARGs that have been lowered */
} pb_lowering;

/* A misspelt --build-arg would otherwise build the default without a word. */
void pb_lowering_warn_of_unused_arguments(pb_lowering *self);

typedef int pb_instruction_function(pb_lowering *self, pb_stage *stage, const pb_line *line);
pb_instruction_function pb_lower_run, pb_lower_copy, pb_lower_workdir, pb_lower_arg, pb_lower_env,
    pb_lower_label, pb_lower_user, pb_lower_command, pb_lower_shell, pb_lower_expose,
    pb_lower_volume, pb_lower_stop_signal, pb_lower_healthcheck, pb_lower_maintainer,
    pb_lower_onbuild;

/* Checks what needs no variable: the flags, and the number of words. */
int pb_line_check(const pb_line *line);
int pb_line_lower(pb_lowering *self, pb_stage *stage, const pb_line *line);
/* The last value of a flag, "true" if it has none, or NULL. */
const char *pb_line_flag(const pb_line *line, const char *name);
int pb_parse_switch(const char *name, const char *value, bool *result);

/* The result lives as long as the build. */
int pb_lowering_expand(const pb_lowering *self, const pb_strings *env, const char *word,
                       const char **result);
/* Sets the variable of an ARG's NAME or NAME=DEFAULT in `env`, if it gets a value. */
int pb_lowering_argument(pb_lowering *self, const char *word, pb_strings *env, const char **name,
                         const char **value);
/* Returns a name for the next step, of the form FILE:LINE. */
const char *pb_lowering_step_name(pb_lowering *self);
pb_op pb_lowering_op(const pb_lowering *self, const pb_stage *stage, const char *name);

/* What --from refers to: a folder, or else steps. The list lives as long as the build. */
typedef struct {
    const pb_context_folder *folder;
    pb_steps steps;
} pb_files_origin;

int pb_lowering_find_files(pb_lowering *self, const char *name, pb_files_origin *origin);
/* Lowers the stage, unless that has been done. */
int pb_stage_lower(pb_lowering *self, pb_stage *stage);
void pb_stage_release(pb_stage *stage);
/* The config's member "config". */
json_t *pb_stage_settings(const pb_stage *stage);
/* Adds an entry to the stage's history, and `step`, which may be NULL, to its layers. */
void pb_stage_commit(pb_stage *stage, pb_step *step, const char *format, ...) PB_PRINTF(3);
/* Returns a new list: the stage's SHELL, followed by `command`. */
pb_strings pb_stage_shell(const pb_stage *stage, const char *command);
/* Resolves `path` against the stage's working folder, and removes "..". */
const char *pb_stage_path(const pb_lowering *self, const pb_stage *stage, const char *path);

/* Reads `ignore_file` if it exists, and otherwise the folder's .dockerignore. */
int pb_context_open(pb_build *build, const char *dir, const char *ignore_file,
                    pb_context_folder *folder);

/* Pins a source of ADD that is a URL or a git repository. `checksum` may be NULL. */
int pb_remote_source_pin(pb_build *build, const char *text, const char *checksum, bool keeps_git,
                         pb_copy_source *source);
