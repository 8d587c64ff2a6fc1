/* Unpacks an archive's entries below a folder, and never outside it. The caller opens and frees a
 * pb_archive that it passes in. */
#pragma once

#include "core/tree.h"

#include <archive.h>

typedef struct archive pb_archive;
PB_DEFINE_CLEANUP(pb_archive, archive_read_free)

typedef struct {
    int strip;
    /* Keep modes, owners, times and attributes. Without it, modes become 0644 or 0755. */
    bool image;
    /* Turn whiteouts into overlayfs's form. */
    bool layer;
    /* A folder entry goes through a symlink at its place, as dpkg does, and does not replace it. */
    bool keep_symlinks;
    /* Leave every file empty. */
    bool empty_files;
} pb_unpack_options;

int pb_unpack(pb_archive *archive, const char *dir, const pb_unpack_options *options);
int pb_archive_failure(pb_archive *archive);

/* A tar or zip file, with any compression. Returns 1, writing nothing, if it is neither. */
int pb_unpack_source(const char *file, const char *dir, int strip);
/* What ADD unpacks: a tar with at least one entry, plain or under gzip, bzip2, xz or zstd. It keeps
 * modes, owners and times. */
bool pb_is_tar(const char *file);
int pb_unpack_tar(const char *file, const char *dir);
/* The files of a Debian package. */
int pb_unpack_deb(const char *file, const char *dir);
