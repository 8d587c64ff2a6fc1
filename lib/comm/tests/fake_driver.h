/*
 * Stands in for libcuda and libamdhip64, and runs kernels in the emulator. FAKE_CUDA_GPUS and
 * FAKE_HIP_GPUS say how many GPUs there are. FAKE_FAILURE="FUNCTION NUMBER" makes one function
 * return that error; with the number 0 it reports success and does nothing.
 */
#pragma once

typedef struct {
    int held;           /* contexts, modules and allocations not given back */
    int current_device; /* CUDA: -1 without a context */
    int launch_device;
    void *launch_stream;
} fake_driver_state;

extern fake_driver_state fake_driver;
