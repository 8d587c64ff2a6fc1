/*
 * All that differs between CUDA, HIP and the CPU emulator. The kernels keep to what C and C++ have
 * in common and use no warp operation, so the width of a warp does not matter.
 */
#pragma once

#include "arguments.h"

#define MINIMUM(a, b) ((a) < (b) ? (a) : (b))
#define MAXIMUM(a, b) ((a) > (b) ? (a) : (b))

#if defined(__HIP__)

/* Builtins alone, so that a clang without ROCm's headers and libraries will do. */
#define KERNEL_OF(threads)                                                                         \
    extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, threads))) void
#define DEVICE static inline __attribute__((device, always_inline))
#define SHARED_MEMORY __attribute__((shared))
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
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
#define YIELD() __builtin_amdgcn_s_sleep(8)
#define SHARED_MAX(word, value)                                                                    \
    __hip_atomic_fetch_max(word, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP)
#define SHARED_ADD(word, value)                                                                    \
    __hip_atomic_fetch_add(word, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP)

/* A release waits for its own wave's accesses alone, and on gfx9 a barrier waits for none. */
#ifdef __GFX9__
#define FINISH_ACCESSES() asm volatile("s_waitcnt vmcnt(0) lgkmcnt(0)" ::: "memory")
#endif

#elif defined(__CUDACC__)

#define KERNEL_OF(threads) extern "C" __global__ void __launch_bounds__(threads)
/* Otherwise ptxas spills registers, to fit in more blocks. */
#define ROOMY_KERNEL extern "C" __global__ void __launch_bounds__(BLOCK_THREADS, 4)
#define MESH_KERNEL extern "C" __global__ void __launch_bounds__(MESH_THREADS, 1)
#define DEVICE static __device__ __forceinline__
#define SHARED_MEMORY __shared__
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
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
#define YIELD() __nanosleep(200)
#define SHARED_MAX(word, value) atomicMax(word, value)
#define SHARED_ADD(word, value) atomicAdd(word, value)
#define LOAD_AS(order, word)                                                                       \
    ({                                                                                             \
        uint64_t loaded;                                                                           \
        asm volatile("ld." order ".sys.u64 %0, [%1];" : "=l"(loaded) : "l"(word) : "memory");      \
        loaded;                                                                                    \
    })
#define UPDATE_AS(instruction, word, value)                                                        \
    asm volatile(instruction ".u64 [%0], %1;" ::"l"(word), "l"((uint64_t)(value)) : "memory")
#define SYSTEM_LOAD(word) LOAD_AS("relaxed", word)
#define LOAD_ACQUIRE(word) LOAD_AS("acquire", word)
#define SYSTEM_STORE(word, value) UPDATE_AS("st.relaxed.sys", word, value)
#define STORE_RELEASE(word, value) UPDATE_AS("st.release.sys", word, value)
#define ADD_RELEASE(word) UPDATE_AS("red.release.sys.add", word, 1)
#define SYSTEM_SWAP_IF(word, old, value)                                                           \
    (atomicCAS_system((unsigned long long *)(word), old, value) == (old))

#else

#define KERNEL_OF(threads) static inline void
#define DEVICE static inline
#define BLOCK_SHARED(type, name) __typeof__(type) *const name = emulated_shared(sizeof(type))
#define UNROLL
#define ROLLED
#define THREAD_INDEX emulated_thread_index()
#define BLOCK_INDEX emulated_block_index()
#define FUSED_MULTIPLY_ADD __builtin_fmaf
#define MOVE_BYTES __builtin_memcpy
#define SYSTEM_ACQUIRE() __atomic_thread_fence(__ATOMIC_ACQUIRE)
#define SYSTEM_RELEASE() __atomic_thread_fence(__ATOMIC_RELEASE)
#define YIELD() emulated_yield()
/* The threads of a block take turns, so nothing changes while one polls. */
#define QUICK_POLLS 1
#define SHARED_MAX(word, value) (*(word) = MAXIMUM(*(word), value))
#define SHARED_ADD(word, value) ((*(word) += (value)) - (value))

void *emulated_shared(size_t bytes);
void emulated_yield(void);
int emulated_thread_index(void);
int emulated_block_index(void);
void block_barrier(void);

#endif

#ifndef BLOCK_SHARED
#define BLOCK_SHARED(type, name)                                                                   \
    SHARED_MEMORY type name##_memory;                                                              \
    type *const name = &name##_memory
/* Before a block tells the host that it waits, which costs a trip over PCIe. */
#define QUICK_POLLS 64
#endif

#ifndef FINISH_ACCESSES
#define FINISH_ACCESSES()
#endif

/* After it, one thread's release covers all that the block has read and written. */
DEVICE void publishing_barrier(void)
{
    FINISH_ACCESSES();
    block_barrier();
}

/* On 64 bits, in the scope of the whole system, and relaxed unless the name says otherwise. */
#ifndef SYSTEM_LOAD
#define SYSTEM_LOAD(word) __atomic_load_n(word, __ATOMIC_RELAXED)
#define SYSTEM_STORE(word, value) __atomic_store_n(word, value, __ATOMIC_RELAXED)
#define LOAD_ACQUIRE(word) __atomic_load_n(word, __ATOMIC_ACQUIRE)
#define STORE_RELEASE(word, value) __atomic_store_n(word, value, __ATOMIC_RELEASE)
#define ADD_RELEASE(word) __atomic_fetch_add(word, 1, __ATOMIC_RELEASE)
#define SYSTEM_SWAP_IF(word, old, value)                                                           \
    __atomic_compare_exchange_n(word, &(old), value, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)
#endif

/* A NaN is passed over. Unlike fmaxf on a CPU, this also holds for a signalling one. */
#ifndef LARGER_MAGNITUDE
#define LARGER_MAGNITUDE(so_far, value)                                                            \
    (__builtin_fabsf(value) > (so_far) ? __builtin_fabsf(value) : (so_far))
#endif

#define KERNEL KERNEL_OF(BLOCK_THREADS)
#define PLAN_KERNEL KERNEL_OF(PLAN_THREADS)
#ifndef ROOMY_KERNEL
#define ROOMY_KERNEL KERNEL
#define MESH_KERNEL KERNEL_OF(MESH_THREADS)
#endif
