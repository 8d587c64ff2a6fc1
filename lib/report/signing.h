/*
 * --sign: runs cosign to sign what was pushed. cosign contacts that registry and the key's store,
 * and no transparency log.
 */
#pragma once

#include "build/context.h"

/* Moves the key's secrets out of the environment, so that only cosign gets them. Call it before any
 * thread starts. */
void pb_signing_set_secrets_aside(const pb_build_options *options);
/* Checks that cosign can open the key, before the long build starts. */
int pb_signing_check(const pb_build_options *options);

/* `digest` is of a manifest or an index at `output`. These do nothing without --sign. */
int pb_sign(const pb_build *build, const pb_location *output, const pb_digest *digest);
/* Attaches a signed in-toto statement about it. `type` is the predicate's URI, and `replaces`
 * drops the earlier statements of that type. */
int pb_sign_statement(const pb_build *build, const pb_location *output, const pb_digest *digest,
                      const char *type, const json_t *predicate, bool replaces);
