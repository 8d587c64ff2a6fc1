/* Brings an image in one file (oci-archive, docker-archive or rootfs) into the store. */
#pragma once

#include "oci/location.h"
#include "store/store.h"

/* Sets `manifest` to the image's digest. A docker-archive or rootfs has no OCI manifest, and gets
 * one made from its content alone. Lock files hold that digest, so its form must not change. An
 * unchanged file is not read again unless `again` is set. */
int pb_import_image(const pb_location *location, const pb_store *store, bool again,
                    pb_digest *manifest);
