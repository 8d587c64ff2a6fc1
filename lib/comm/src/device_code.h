/*
 * The compiled kernels that are embedded in the library. They are static data, and are never freed.
 */
#pragma once

#include "../include/primuscomm.h"

/* The embedded fatbin or offload bundle; NULL if this build has none for the backend. */
const void *comm_device_code(primuscomm_backend backend);
