/* Finds device code in files, trees and archives, with no vendor tool. The caller owns the JSON
 * values in a pb_scan, and a scan only adds to them. */
#pragma once

#include "core/json.h"
#include "core/platform.h"
#include "source/unpack.h"

typedef struct {
    /* An array that gets an entry for each file with device code:
     *   path        a member of an archive is ARCHIVE!/MEMBER
     *   containers  each distinct list of names, such as sm_90a, compute_90 (PTX) or gfx942:xnack-
     *   host        true for a host's program, library or object
     *   external    "amd" or "nvidia", if the code is kept in another file
     *   damaged     why it could not be read */
    json_t *files;
    /* If set, an object that gets each needed shared library, with the first file to need it. */
    json_t *libraries;
    const pb_platform *platform; /* `libraries` covers only this platform's files */
} pb_scan;

/* Whether pb_scan_file knows the form of this file. */
bool pb_scan_knows(int fd, const char *path);
/* Reads wheels and static archives too. */
int pb_scan_file(const pb_scan *scan, int fd, const char *path);
/* Paths are those below `dir`, under `shown_as`. Symlinks are not followed. */
int pb_scan_tree(const pb_scan *scan, const char *dir, const char *shown_as);
/* Scans the current member of `archive`. */
int pb_scan_member(const pb_scan *scan, pb_archive *archive, const char *path);
/* Scans a tar or zip file. Returns 1 if it is neither. */
int pb_scan_archive(const pb_scan *scan, int fd, const char *path);
