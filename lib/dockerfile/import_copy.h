/*
 * The state of one COPY or ADD while it is imported.
 *
 * It owns `excluded`. Its other pointers live as long as the pb_importing.
 */
#pragma once

#include "dockerfile/import_context.h"

typedef struct {
    pb_import_step *step;
    const char *to; /* it ends in a slash if it names a folder */
    const char *from, *owner, *mode, *checksum;
    bool is_add, links, keeps_git, has_parents;
    int unpacks; /* 1 or 0 from --unpack, or -1 without it */
    pb_strings excluded;
} pb_copying;

/* `from` is a shell word, and `name` is what a file is called if it goes into a folder. */
void pb_copying_place(pb_importing *self, const pb_copying *copy, const char *from,
                      const char *name);
/* These return false for a source of another kind. `path` is on the host. */
bool pb_importing_add_archive(pb_importing *self, const pb_copying *copy, const char *path,
                              const char *from);
bool pb_importing_add_remote(pb_importing *self, const pb_copying *copy, pb_value source);
