/*
 * Internal to `dockerfile`: writes the commands that fetch packages, sources and patches.
 *
 * Commands are appended to `script`, which the caller owns.
 */
#pragma once

#include "dockerfile/writing.h"

/* Adds a command that installs the Debian package of that name, unless the stage has the
 * program. */
void pb_writing_require_tool(pb_buffer *script, const char *program);
/* Adds the commands that leave the checkout in /fetched. */
int pb_writing_git(const pb_writing *self, const char *owner, const pb_source *source,
                   pb_buffer *script);
/* Adds the commands that give a project its version in a stage that has no git. */
void pb_writing_versions(const pb_writing *self, const pb_component *component, const char *root,
                         pb_buffer *script);
int pb_writing_patch(const pb_writing *self, const char *owner, const pb_patch *patch);
