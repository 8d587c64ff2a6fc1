/* The device code of an image's file system, read from its layers without unpacking them. */
#pragma once

#include "gpu/device_code.h"
#include "oci/origin.h"

/* Paths are IMAGE!/PATH. */
int pb_scan_image(const pb_scan *scan, pb_origin *origin);
