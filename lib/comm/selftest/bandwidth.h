/* The self-test's timing of the expert-parallel kernels. It borrows both workloads. */
#pragma once

#include "workload.h"

/* Times the kernels of `work`. `reference` is the same workload, already run on the CPU. */
void print_bandwidth(const workload *work, const workload *reference, int repeats);
