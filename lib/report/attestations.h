/*
 * Generates an SPDX bill of materials and SLSA provenance. The same image gives the same documents.
 */
#pragma once

#include "build/context.h"

/* These return a new document, or NULL on failure. */
json_t *pb_sbom_new(const pb_build *build, const pb_digest *image);
json_t *pb_provenance_new(const pb_build *build, const pb_digest *image);
/* Writes the files that the options name, and under --attest attaches both to each pushed image.
 * Under --sign it signs all that was pushed. `digest` is that of the lone image, or of the index.
 */
int pb_attestations_write(const pb_builds *builds, const pb_digest *digest);
