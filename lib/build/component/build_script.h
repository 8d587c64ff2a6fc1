/* The one description of python, cmake, make and autotools, as commands for a POSIX shell. The
 * build, the rebuild at launch and a written Dockerfile all run these. */
#pragma once

#include "core/text.h"
#include "recipe/recipe.h"

typedef enum { PB_CONFIGURE, PB_COMPILE, PB_INSTALL } pb_build_stage;

/* It starts in the source folder, with the options in "$@" and the number of jobs in $JOBS. */
typedef struct {
    pb_build_stage stage;
    const char *what; /* the subject of "failed" */
    const char *tool; /* the program that it needs */
    const char *text; /* to be spelled */
} pb_build_command;

typedef struct {
    const char *name;
    const char *files;   /* a source has one of these */
    const char *setting; /* what comes before NAME=VALUE in an option */
    /* Set from its first command on, unless the recipe sets it or `tool` is missing. */
    struct pb_build_default {
        const char *variable, *value, *tool;
    } preset;
    pb_build_command commands[5]; /* they end with an empty one */
} pb_build_script;

/* What stands for the prefix and for the folder of objects. */
typedef struct {
    const char *prefix, *objects;
} pb_build_places;

/* Its name is NULL for PB_NO_SYSTEM. */
const pb_build_script *pb_build_script_of(pb_build_system system);
/* The argument for an entry of a map of options. */
char *pb_build_script_option(pb_build_system system, const char *name, const char *value);
/* Puts the places into a command, for which they must be shell words, or into a preset's value. */
char *pb_build_script_spell(const char *text, pb_build_places places);
/* Adds all the commands as one script, which exits if one fails. They may change "$@". */
void pb_build_script_write(pb_build_system system, pb_build_places words, pb_buffer *script);
