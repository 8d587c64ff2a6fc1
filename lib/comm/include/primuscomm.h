/*
 * libprimuscomm: expert-parallel routing, permute and combine on the CPU, CUDA and HIP.
 *
 * What is declared here keeps its layout and meaning in later releases: new abilities come as new
 * functions and new enumerators. Arrays are dense and row-major, belong to the caller, and must
 * not overlap. An array with no elements may be NULL.
 */
#ifndef PRIMUSCOMM_H
#define PRIMUSCOMM_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef enum {
    PRIMUSCOMM_OK = 0,
    PRIMUSCOMM_BAD_ARGUMENT = 1,
    PRIMUSCOMM_NO_MEMORY = 2,
    PRIMUSCOMM_NO_GPU = 3,         /* no runtime, or it sees no such GPU */
    PRIMUSCOMM_NO_DEVICE_CODE = 4, /* a GPU is there, but this build has no code for it */
    PRIMUSCOMM_DRIVER_ERROR = 5,
} primuscomm_status;

typedef enum {
    PRIMUSCOMM_CPU = 0,
    PRIMUSCOMM_CUDA = 1,
    PRIMUSCOMM_HIP = 2,
    PRIMUSCOMM_ANY_GPU = 3, /* CUDA if it works, else HIP */
} primuscomm_backend;

typedef struct primuscomm_device primuscomm_device;

/* The upper half of an IEEE float. */
typedef uint16_t primuscomm_bf16;

/* A CUstream, cudaStream_t or hipStream_t; NULL is the default stream. The CPU ignores it. */
typedef void *primuscomm_stream;

/* Why this thread's latest failed call failed. Valid until its next call to the library. */
const char *primuscomm_last_error(void);

/*
 * The archs of the device code embedded for CUDA or HIP, read from that code, such as
 * "sm_90a compute_90a" or "gfx942 gfx950". Empty if there is none. The string is never freed.
 */
const char *primuscomm_archs(primuscomm_backend backend);

/* Opens GPU number `ordinal`, or the CPU (ordinal 0). Threads may share the result. */
primuscomm_status primuscomm_device_open(primuscomm_backend backend, int ordinal,
                                         primuscomm_device **device);
/* Synchronize and free first. Takes NULL. */
void primuscomm_device_close(primuscomm_device *device);
/* Valid until the device is closed. */
const char *primuscomm_device_name(const primuscomm_device *device);

/* Conveniences: memory from any other allocator of the device serves as well. */
primuscomm_status primuscomm_alloc(primuscomm_device *device, size_t bytes, void **memory);
primuscomm_status primuscomm_free(primuscomm_device *device, void *memory);

/*
 * On a GPU, the calls that take a stream queue their work and return. Keep their arrays alive until
 * primuscomm_synchronize. Only primuscomm_copy takes host arrays, on either side.
 */
primuscomm_status primuscomm_copy(primuscomm_device *device, void *to, const void *from,
                                  size_t bytes, primuscomm_stream stream);
primuscomm_status primuscomm_synchronize(primuscomm_device *device, primuscomm_stream stream);

/* The router's choice. Expert e lives on rank e / (experts / ranks). */
typedef struct {
    const int64_t *topk_idx; /* [tokens, topk]; -1 selects nothing */
    int32_t tokens;
    int32_t topk;
    int32_t experts; /* a multiple of ranks */
    int32_t ranks;
} primuscomm_routing;

/*
 * A slot is a token's place among those with the same destination, in token order. A row is its
 * place when all destinations are packed one after another. Both are -1 where nothing is sent.
 */
typedef struct {
    int32_t *tokens_per_rank;   /* [ranks]; a token counts once per rank */
    int32_t *tokens_per_expert; /* [experts] */
    uint8_t *is_token_in_rank;  /* [tokens, ranks]; 0 or 1 */
    int32_t *rank_slots;        /* [tokens, ranks] */
    int32_t *rank_rows;         /* [tokens, ranks] */
    int32_t *expert_slots;      /* [tokens, topk] */
    int32_t *expert_rows;       /* [tokens, topk] */
} primuscomm_layout;

/*
 * Fills every array of `layout`. The CPU refuses an index below -1 or past the last expert. A GPU
 * could not say so without stalling the stream, and treats it as -1.
 */
primuscomm_status primuscomm_ep_layout(primuscomm_device *device, const primuscomm_routing *routing,
                                       const primuscomm_layout *layout, primuscomm_stream stream);

/* Where each token's copies lie in a packed array. A bad row is treated like a bad index above. */
typedef struct {
    const int32_t *rows; /* [tokens, fanout]: rank_rows, expert_rows or your own; -1 is none */
    int32_t tokens;
    int32_t fanout;
    int32_t packed_rows; /* how many rows the packed array has room for */
    int32_t hidden;      /* elements in a row */
} primuscomm_row_map;

/* packed[rows[t, j]] = tokens[t]. No row may be named twice; rows not named stay as they are. */
primuscomm_status primuscomm_ep_permute_bf16(primuscomm_device *device,
                                             const primuscomm_row_map *map,
                                             const primuscomm_bf16 *tokens, primuscomm_bf16 *packed,
                                             primuscomm_stream stream);

/*
 * tokens[t] = the sum over j of weights[t, j] * packed[rows[t, j]]; NULL weights are all 1. The sum
 * is fused multiply-adds in fp32 in the order of j, rounded once to the nearest even bf16.
 */
primuscomm_status primuscomm_ep_combine_bf16(primuscomm_device *device,
                                             const primuscomm_row_map *map,
                                             const primuscomm_bf16 *packed, const float *weights,
                                             primuscomm_bf16 *tokens, primuscomm_stream stream);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
