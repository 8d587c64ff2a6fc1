/*
 * apt_suites: takes packages from other suites of the base's mirror.
 *
 * Such a suite supplies only the packages that are requested as NAME/SUITE, and those of their
 * dependencies that the base's own suite cannot satisfy. The caller zeroes and releases a
 * pb_apt_suites.
 */
#pragma once

#include "build/runner.h"

typedef struct {
    pb_strings asked;           /* the suites that some package asks for */
    pb_strings added;           /* those that the base's sources lack */
    pb_strings pinned_requests; /* NAME=VERSION for each NAME/SUITE */
} pb_apt_suites;

void pb_apt_suites_release(pb_apt_suites *suites);
/* What follows the slash of NAME/SUITE, or NULL. */
const char *pb_apt_suite_of(const char *request);
/* Adds an apt source for each suite in `listed` that one of `requests` names. */
int pb_apt_suites_add(pb_apt_suites *suites, const pb_runner *runner, const pb_strings *listed,
                      const pb_strings *requests);
/* Call this after `apt-get update`. It replaces each NAME/SUITE in `requests` by NAME=VERSION,
 * resolves their dependencies, preferring `versions`, and writes preferences that block the rest of
 * those suites. If they cannot be installed, the caller's own apt-get reports why. */
int pb_apt_suites_confine(pb_apt_suites *suites, pb_runner *runner, json_t *versions,
                          pb_strings *requests);
