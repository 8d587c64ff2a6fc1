/* What the files that write packages, sources and patches share. */
#pragma once

#include "dockerfile/writing.h"

/* Installs the Debian package of the program's name, unless the stage has the program. */
void pb_writing_require_tool(pb_buffer *script, const char *program);
/* Adds the commands that leave the checkout in /fetched. */
int pb_writing_git(const pb_writing *self, const char *owner, const pb_source *source,
                   pb_buffer *script);
/* Adds the commands for a build stage that has no git to ask for a version. */
void pb_writing_versions(const pb_writing *self, const pb_component *component, const char *root,
                         pb_buffer *script);
int pb_writing_patch(const pb_writing *self, const char *owner, const pb_patch *patch);
