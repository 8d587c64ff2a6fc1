/* Parses file modes as chmod takes them: in octal, or as in u=rwX,go-w. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Changes the permission bits of `*mode`. Returns false for a malformed text. */
bool pb_mode_apply(const char *text, mode_t *mode);
