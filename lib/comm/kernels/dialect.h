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
#define MOVE_BYTES __builtin_memcpy

DEVICE void block_barrier(void)
{
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

/* The empty scope is the whole system: other GPUs, and the host. */
#define SYSTEM_ACQUIRE() __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "")
#define SYSTEM_RELEASE() __builtin_amdgcn_fence(__ATOMIC_RELEASE, "")
#define PAUSE() __builtin_amdgcn_s_sleep(1)

#elif defined(__CUDACC__)

#define KERNEL extern "C" __global__ void __launch_bounds__(BLOCK_THREADS)
/* Otherwise ptxas spills registers, to fit in more blocks. */
#define ROOMY_KERNEL extern "C" __global__ void __launch_bounds__(BLOCK_THREADS, 4)
#define DEVICE static __device__ __forceinline__
#define BLOCK_SHARED __shared__
#define UNROLL _Pragma("unroll")
#define THREAD_INDEX ((int)threadIdx.x)
#define BLOCK_INDEX ((int)blockIdx.x)
#define FUSED_MULTIPLY_ADD __fmaf_rn
#define MOVE_BYTES memcpy

DEVICE void block_barrier(void)
{
    __syncthreads();
}

#define LARGER_MAGNITUDE(so_far, value) fmaxf(so_far, fabsf(value))

/* The bits of two fp8_from_float, in one instruction. sm_89 has had it since CUDA 12.1. */
#if __CUDA_ARCH__ >= (CUDART_VERSION >= 12010 ? 890 : 900)
#define E4M3FN_PAIR(low, high)                                                                     \
    ({                                                                                             \
        uint16_t pair;                                                                             \
        asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));         \
        pair;                                                                                      \
    })
#endif

#define SYSTEM_ACQUIRE() asm volatile("fence.acq_rel.sys;" ::: "memory")
#define SYSTEM_RELEASE() asm volatile("fence.acq_rel.sys;" ::: "memory")
#define PAUSE()
#define SYSTEM_LOAD(word) (*(volatile const uint64_t *)(word))
#define SYSTEM_STORE(word, value) (*(volatile uint64_t *)(word) = (value))
#define SYSTEM_ADD_ONE(word) atomicAdd_system((unsigned long long *)(word), 1ULL)
#define SYSTEM_SWAP_IF(word, old, value)                                                           \
    (atomicCAS_system((unsigned long long *)(word), old, value) == (old))

#else

#define KERNEL static inline void
#define DEVICE static inline
#define BLOCK_SHARED static
#define UNROLL
#define THREAD_INDEX emulated_thread_index()
#define BLOCK_INDEX emulated_block_index()
#define FUSED_MULTIPLY_ADD __builtin_fmaf
#define MOVE_BYTES __builtin_memcpy
#define SYSTEM_ACQUIRE() __atomic_thread_fence(__ATOMIC_ACQUIRE)
#define SYSTEM_RELEASE() __atomic_thread_fence(__ATOMIC_RELEASE)
#define PAUSE()

int emulated_thread_index(void);
int emulated_block_index(void);
void block_barrier(void);

#endif

/* Relaxed, on 64 bits, and in the scope of the whole system. */
#ifndef SYSTEM_LOAD
#define SYSTEM_LOAD(word) __atomic_load_n(word, __ATOMIC_RELAXED)
#define SYSTEM_STORE(word, value) __atomic_store_n(word, value, __ATOMIC_RELAXED)
#define SYSTEM_ADD_ONE(word) __atomic_fetch_add(word, 1, __ATOMIC_RELAXED)
#define SYSTEM_SWAP_IF(word, old, value)                                                           \
    __atomic_compare_exchange_n(word, &(old), value, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)
#endif

/* A NaN is passed over. Unlike fmaxf on a CPU, this also holds for a signalling one. */
#ifndef LARGER_MAGNITUDE
#define LARGER_MAGNITUDE(so_far, value)                                                            \
    (__builtin_fabsf(value) > (so_far) ? __builtin_fabsf(value) : (so_far))
#endif

#ifndef ROOMY_KERNEL
#define ROOMY_KERNEL KERNEL
#endif
