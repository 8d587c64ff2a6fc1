/*
 * The commands of the build systems python, cmake, make and autotools, for a POSIX shell. The
 * build, the rebuild at launch and a generated Dockerfile all take them from here.
 *
 * The tables are static. The caller frees each `char *` that is returned.
 */
#pragma once

#include "core/text.h"
#include "recipe/recipe.h"

typedef enum { PB_CONFIGURE, PB_COMPILE, PB_INSTALL } pb_build_stage;

/* A command starts in the source folder, with the options in "$@" and the parallelism in $JOBS. */
typedef struct {
    pb_build_stage stage;
    const char *what; /* the subject of "failed" */
    const char *tool; /* the program that it needs */
    const char *text; /* has placeholders; see pb_build_script_substitute */
} pb_build_command;

typedef struct {
    const char *name;
    const char *files;   /* a source has one of these */
    const char *setting; /* what comes before NAME=VALUE in an option */
    /* A variable for all commands. It is not set if the recipe sets it, or if `tool` is missing. */
    struct pb_build_default {
        const char *variable, *value, *tool;
    } preset;
    pb_build_command commands[5]; /* ends with a zeroed entry */
} pb_build_script;

/* The values for the placeholders: the install prefix and the folder of object files. */
typedef struct {
    const char *prefix, *objects;
} pb_build_dirs;

/* For PB_NO_SYSTEM, the result's name is NULL. */
const pb_build_script *pb_build_script_of(pb_build_system system);
/* Returns the command-line argument for one entry of the recipe's `options` map. */
char *pb_build_script_option(pb_build_system system, const char *name, const char *value);
/* Replaces the placeholders in a command or in a preset's value. For a command, the folders must
 * already be quoted for the shell. */
char *pb_build_script_substitute(const char *text, pb_build_dirs dirs);
/* Appends all commands as one script, which exits when one fails. The commands may change "$@". */
void pb_build_script_write(pb_build_system system, pb_build_dirs words, pb_buffer *script);
