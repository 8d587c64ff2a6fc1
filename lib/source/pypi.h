/* Finds source distributions on the package index that this host's pip is set to use. The caller
 * frees each string that these return. */
#pragma once

#include "core/digest.h"

int pb_pypi_find_index(char **index);
/* `requirement` is NAME==VERSION. `digest` is left empty if the index gives none. */
int pb_pypi_find_sdist(const char *requirement, char **url, pb_digest *digest);
/* The spelling under which Python compares distribution names. */
char *pb_pypi_normal_name(const char *name);
