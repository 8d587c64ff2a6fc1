/* Scans an image's file system for device code, reading its layers without unpacking them. */
#pragma once

#include "gpu/device_code.h"
#include "oci/origin.h"

/* Adds to `scan` the files that a container would see, with paths of the form IMAGE!/PATH. */
int pb_scan_image(const pb_scan *scan, pb_origin *origin);
