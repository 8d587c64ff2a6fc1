/*
 * Stands in for libcuda and libamdhip64, and runs kernels in the emulator. FAKE_CUDA_GPUS and
 * FAKE_HIP_GPUS say how many GPUs there are. FAKE_FAILURE="FUNCTION NUMBER" makes one function
 * return that error; with the number 0 it reports success and does nothing. FAKE_SEED
 * chooses the schedule, and FAKE_THREADS the largest block of a kernel that talks to other ranks.
 * FAKE_FAULT is a pattern for "slow|lost copy|kernel FROM TO", where the host is GPU -1.
 * With FAKE_ONE_MODEL, all GPUs have the same name.
 * While a thread captures, it may not allocate, free, wait, or copy to or from the host.
 */
#pragma once

typedef struct {
    _Atomic int held; /* contexts, modules, streams, events and allocations not given back */
    _Atomic int launch_device;
    void *_Atomic launch_stream;
    _Atomic int largest_grid;    /* of the kernels that talk to other ranks */
    int (*current_device)(void); /* of the calling thread; CUDA: -1 without a context */
} fake_driver_state;

extern fake_driver_state fake_driver;
