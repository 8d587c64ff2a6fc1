/* Modulefiles for Lmod and for Environment Modules. */
#pragma once

#include "build/context.h"

/* Both texts, for an install that users know as `dir`. */
typedef struct {
    pb_buffer lua, tcl;
} pb_modulefile;

int pb_modulefile_compose(pb_modulefile *module, const pb_build *build, const char *dir);
/* As DIR/modulefiles/NAME.lua and DIR/modulefiles/NAME. */
int pb_modulefile_write(const pb_modulefile *module, const char *dir, const char *name);
void pb_modulefile_release(pb_modulefile *module);
