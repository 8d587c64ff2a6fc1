/*
 * Inflates the large members of wheels, which python/pb_lay_out.py leaves as empty files.
 *
 * A pb_wheel_members owns its descriptors and its JSON, and one thread uses it.
 */
#pragma once

#include "core/json.h"
#include "oci/compressor.h"

typedef struct {
    PB_LIST(int) wheels; /* their open files */
    json_t *deflated;    /* from pb_lay_out.py: where each member is in its wheel */
    pb_deflated found;
} pb_wheel_members;

void pb_wheel_members_release(pb_wheel_members *members);
/* Fills the files below `root`, and checks each against its size and CRC. */
int pb_wheel_members_inflate(pb_wheel_members *members, const char *root);
/* The pb_deflated_finder for packing that folder. Its result is valid until the next call. */
const pb_deflated *pb_wheel_members_find(const char *path, void *members);
