/*
 * All that differs between CUDA, HIP and the CPU emulator. The kernels keep to what C and C++ have
 * in common and use no warp operation, so the width of a warp does not matter.
 */
#pragma once

#include "arguments.h"

#if defined(__HIP__)

/* Builtins alone, so that a clang without ROCm's headers and libraries will do. */
#define KERNEL                                                                                     \
    extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, BLOCK_THREADS))) void
#define DEVICE static inline __attribute__((device, always_inline))
#define BLOCK_SHARED __attribute__((shared))
#define UNROLL _Pragma("unroll")
#define THREAD_INDEX ((int)__builtin_amdgcn_workitem_id_x())
#define BLOCK_INDEX ((int)__builtin_amdgcn_workgroup_id_x())
#define FUSED_MULTIPLY_ADD __builtin_fmaf

DEVICE void block_barrier(void)
{
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

/* The empty scope is the whole system: other GPUs, and the host. */
#define SYSTEM_ACQUIRE() __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "")
#define SYSTEM_RELEASE() __builtin_amdgcn_fence(__ATOMIC_RELEASE, "")

#elif defined(__CUDACC__)

#define KERNEL extern "C" __global__ void __launch_bounds__(BLOCK_THREADS)
#define DEVICE static __device__ __forceinline__
#define BLOCK_SHARED __shared__
#define UNROLL _Pragma("unroll")
#define THREAD_INDEX ((int)threadIdx.x)
#define BLOCK_INDEX ((int)blockIdx.x)
#define FUSED_MULTIPLY_ADD __fmaf_rn

DEVICE void block_barrier(void)
{
    __syncthreads();
}

#define SYSTEM_ACQUIRE() asm volatile("fence.acq_rel.sys;" ::: "memory")
#define SYSTEM_RELEASE() asm volatile("fence.acq_rel.sys;" ::: "memory")

#else

#define KERNEL static inline void
#define DEVICE static inline
#define BLOCK_SHARED static
#define UNROLL
#define THREAD_INDEX emulated_thread_index()
#define BLOCK_INDEX emulated_block_index()
#define FUSED_MULTIPLY_ADD __builtin_fmaf
#define SYSTEM_ACQUIRE() __atomic_thread_fence(__ATOMIC_ACQUIRE)
#define SYSTEM_RELEASE() __atomic_thread_fence(__ATOMIC_RELEASE)

int emulated_thread_index(void);
int emulated_block_index(void);
void block_barrier(void);

#endif
