/* The GPUs and driver files of this host, for `--gpus`. The caller releases what is returned. */
#pragma once

#include "core/json.h"

/* Returns a new array of {"arch", "name", "driver"}. */
json_t *pb_host_gpus(void);
/* The files and folders in /dev through which programs reach them. */
pb_strings pb_host_gpu_devices(void);
/* NAME=PATH for each library of NVIDIA's driver. AMD's driver has none. */
pb_strings pb_host_driver_libraries(void);

/* Whether a file of this name belongs to a driver, and so must match the host's kernel module. */
bool pb_is_driver_library(const char *name);
