/*
 * Generates modulefiles for Lmod and for Environment Modules.
 *
 * The caller zeroes and releases a pb_modulefile.
 */
#pragma once

#include "build/context.h"

/* The modulefile in both languages. */
typedef struct {
    pb_buffer lua, tcl;
} pb_modulefile;

int pb_modulefile_compose(pb_modulefile *module, const pb_build *build, const char *dir);
/* Writes DIR/modulefiles/NAME.lua and DIR/modulefiles/NAME. */
int pb_modulefile_write(const pb_modulefile *module, const char *dir, const char *name);
void pb_modulefile_release(pb_modulefile *module);
