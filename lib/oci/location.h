/* Parses where an image is read from or written to, spelled as in skopeo. */
#pragma once

#include "core/digest.h"

typedef enum {
    PB_AT_REGISTRY,
    PB_AT_LAYOUT,
    PB_AT_OCI_ARCHIVE,
    PB_AT_DOCKER_ARCHIVE,
    PB_AT_ROOTFS,
    PB_AT_SQUASHFS,
    PB_AT_FOLDER, /* local:DIR, an output of plain files and no image */
    PB_AT_DEBIAN,
    PB_AT_SCRATCH,
} pb_location_kind;

/* Its strings belong to the pool that it was parsed with. */
typedef struct {
    pb_location_kind kind;
    const char *text;
    const char *path; /* a file or folder, or Debian's suite */
    const char *host, *repository;
    const char *tag;      /* NULL if none was given */
    pb_digest digest;     /* empty if none was given */
    pb_strings more_tags; /* of an archive that is written under several */
} pb_location;

/* A path in `text` is relative to `dir`. Text with no transport is a registry's reference. */
int pb_location_parse_base(pb_pool *pool, const char *text, const char *dir, pb_location *location);
int pb_location_parse_output(pb_pool *pool, const char *text, pb_location *location);
