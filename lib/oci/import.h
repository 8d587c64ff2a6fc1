/* Brings an image in one file (oci-archive, docker-archive or rootfs) into the store. */
#pragma once

#include "oci/location.h"
#include "store/store.h"

/* Gives its manifest's digest. The last two kinds have no manifest, and get one made from their
 * content alone; lock files hold that digest, so its form must not change. A file that has not
 * changed is not read again unless `again` is set. */
int pb_import_image(const pb_location *location, const pb_store *store, bool again,
                    pb_digest *manifest);
