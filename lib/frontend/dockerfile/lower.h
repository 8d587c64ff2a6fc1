/* Lowers a Dockerfile to steps, by BuildKit's rules. The build owns the steps. */
#pragma once

#include "build/context.h"

/* Makes the target stage the build's base, and adds the steps that it needs. `pin_id` gets a digest
 * of the result that is the same on every host. */
int pb_dockerfile_lower(pb_build *build, const char *path, const char *context, pb_digest *pin_id);

/* Reads the NAME=VALUE,... of --mount and of Docker's flags, in which a field may be quoted as in
 * CSV. Names are put in lower case. */
int pb_fields_parse(const char *text, pb_strings *fields);

/* The first is true for an ADD source that is a URL or a repository, the second for a
 * repository. */
bool pb_is_remote_source(const char *text);
bool pb_is_git_source(const char *text);
