/*
 * libprimuscomm: collectives and expert-parallel traffic between ranks, on the CPU, CUDA and HIP.
 *
 * What is declared here keeps its layout and meaning in later releases: new abilities come as new
 * functions and new enumerators. Arrays are dense and row-major, belong to the caller, and must
 * not overlap. An array with no elements may be NULL.
 *
 * The caller owns each device, group, plan and route that it gets, and frees it with the function
 * declared beside it. Returned strings are borrowed. Threads may share a device, but only one
 * at a time may call with a group, unless a function says otherwise.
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
    PRIMUSCOMM_SYSTEM_ERROR = 6,
    PRIMUSCOMM_TIMED_OUT = 7,
    PRIMUSCOMM_PEER_FAILED = 8, /* another rank has died, left or given up */
    PRIMUSCOMM_MISMATCH = 9,    /* the ranks do not make the same call */
    PRIMUSCOMM_BAD_PLAN = 10,
} primuscomm_status;

typedef enum {
    PRIMUSCOMM_CPU = 0,
    PRIMUSCOMM_CUDA = 1,
    PRIMUSCOMM_HIP = 2,
    PRIMUSCOMM_ANY_GPU = 3, /* CUDA if it works, else HIP */
} primuscomm_backend;

typedef struct primuscomm_device primuscomm_device;

typedef enum {
    PRIMUSCOMM_FLOAT32 = 0,
    PRIMUSCOMM_FLOAT64 = 1,
    PRIMUSCOMM_BFLOAT16 = 2,
    PRIMUSCOMM_FLOAT16 = 3,
    PRIMUSCOMM_INT8 = 4,
    PRIMUSCOMM_UINT8 = 5,
    PRIMUSCOMM_INT16 = 6,
    PRIMUSCOMM_INT32 = 7,
    PRIMUSCOMM_UINT32 = 8,
    PRIMUSCOMM_INT64 = 9,
    PRIMUSCOMM_UINT64 = 10,
} primuscomm_type;

/* Integers wrap, and their average is truncated. A NaN wins a minimum or maximum. */
typedef enum {
    PRIMUSCOMM_SUM = 0,
    PRIMUSCOMM_PRODUCT = 1,
    PRIMUSCOMM_MIN = 2,
    PRIMUSCOMM_MAX = 3,
    PRIMUSCOMM_AVERAGE = 4,
} primuscomm_op;

/* The upper half of an IEEE float. */
typedef uint16_t primuscomm_bf16;

/* A CUstream, cudaStream_t or hipStream_t; NULL is the default stream. The CPU ignores it. */
typedef void *primuscomm_stream;

const char *primuscomm_version(void);
/* The bytes of one element; 0 for an unknown type. */
size_t primuscomm_type_size(primuscomm_type type);
/* The instructions that the CPU's reductions use: "avx512", "avx2", "neon" or "portable". */
const char *primuscomm_cpu_isa(void);

/* Why this thread's latest failed call failed. Valid until its next call to the library. */
const char *primuscomm_last_error(void);
/* For code on top of the library. Its arguments may include the last error. */
__attribute__((format(printf, 1, 2))) void primuscomm_set_error(const char *format, ...);

/*
 * The archs of the device code embedded for CUDA or HIP, read from that code, such as
 * "sm_90a compute_90a" or "gfx942 gfx950". Empty if there is none. The string is never freed.
 */
const char *primuscomm_archs(primuscomm_backend backend);

/* Opens GPU number `ordinal`, or the CPU (ordinal 0). Threads may share the result. */
primuscomm_status primuscomm_device_open(primuscomm_backend backend, int ordinal,
                                         primuscomm_device **device);
/* Opens the GPU that is current on this thread. */
primuscomm_status primuscomm_device_open_current(primuscomm_device **device);
/* Synchronize the device and free its memory first. Takes NULL. */
void primuscomm_device_close(primuscomm_device *device);
/* Valid until the device is closed. */
const char *primuscomm_device_name(const primuscomm_device *device);
int primuscomm_device_number(const primuscomm_device *device);

/* These are conveniences. Memory from any other allocator of the device serves as well. */
primuscomm_status primuscomm_alloc(primuscomm_device *device, size_t bytes, void **memory);
primuscomm_status primuscomm_free(primuscomm_device *device, void *memory);

/*
 * On a GPU, the calls that take a stream queue their work and return. Keep their arrays alive until
 * primuscomm_synchronize. Only primuscomm_copy takes host arrays, on either side.
 */
primuscomm_status primuscomm_copy(primuscomm_device *device, void *to, const void *from,
                                  size_t bytes, primuscomm_stream stream);
primuscomm_status primuscomm_synchronize(primuscomm_device *device, primuscomm_stream stream);
/* Whether the stream records a graph. */
int32_t primuscomm_is_capturing(primuscomm_device *device, primuscomm_stream stream);

/* ---- Groups of ranks ---- */

/* One thread at a time may call with a group. After a failure, all its calls fail. */
typedef struct primuscomm_group primuscomm_group;

/* Where rank 0 listens, and the secret that lets a rank in. */
typedef struct {
    char bytes[128];
} primuscomm_id;

/* Rank 0 makes the id, and passes it to the others. It serves one join. */
primuscomm_status primuscomm_id_create(primuscomm_id *id);

typedef struct {
    const primuscomm_id *id; /* NULL: take rank, size and address from the launcher's variables */
    int32_t rank, size;
    double
        timeout; /* seconds for the join and for each later wait; 0: PRIMUSCOMM_TIMEOUT, or 600 */
    int32_t without_absent; /* after the timeout, those that have joined form the group */
} primuscomm_join_options;

/* NULL options are all zeros. */
primuscomm_status primuscomm_join(const primuscomm_join_options *options, primuscomm_group **group);
/* All ranks call it. Those of one color form a group in the order of key, then rank. A negative
 * color gives NULL. */
primuscomm_status primuscomm_split(primuscomm_group *group, int32_t color, int32_t key,
                                   primuscomm_group **part);
/* Frees the group; the others go on unless they wait for this rank. Takes NULL. */
void primuscomm_leave(primuscomm_group *group);
/* Fails every rank's waits with this reason. Any thread may call it. */
void primuscomm_abort(primuscomm_group *group, const char *reason);
/* OK, or the failure that this rank knows of. Any thread may call it. */
primuscomm_status primuscomm_health(primuscomm_group *group);
void primuscomm_set_timeout(primuscomm_group *group, double seconds);

int32_t primuscomm_rank(const primuscomm_group *group);
int32_t primuscomm_size(const primuscomm_group *group);
/* These describe any rank, and the texts live as long as the group. */
const char *primuscomm_host_name(const primuscomm_group *group, int32_t rank);
/* Ranks that share memory have the same number; they count from 0. */
int32_t primuscomm_host_number(const primuscomm_group *group, int32_t rank);
/* Its rank at the launch, which differs only where others were absent. */
int32_t primuscomm_launch_rank(const primuscomm_group *group, int32_t rank);
int32_t primuscomm_launch_size(const primuscomm_group *group);
/* "shm", or UCX's, such as "tcp/eth0" and "rc_mlx5/mlx5_0:1". Valid until the next call. */
const char *primuscomm_transport(primuscomm_group *group, int32_t rank);

/* ---- Collectives ---- */

/*
 * Where a call's arrays lie: NULL for host memory. With a GPU, the call comes after the work in the
 * stream, and has finished when it returns. A group keeps to one GPU, which must outlive it.
 */
typedef struct {
    primuscomm_device *device;
    primuscomm_stream stream;
} primuscomm_queue;

/*
 * Every rank makes the same calls in the same order. `to` may be `from`, or for allgather and
 * reduce-scatter the larger array may hold the smaller at this rank's place. A reduction goes in
 * the order of ranks and rounds once, so its bits do not depend on sizes, hosts or devices.
 */
primuscomm_status primuscomm_barrier(primuscomm_group *group);
primuscomm_status primuscomm_allreduce(primuscomm_group *group, const void *from, void *to,
                                       size_t count, primuscomm_type type, primuscomm_op op,
                                       const primuscomm_queue *queue);
/* `from` has `count` elements for each rank. */
primuscomm_status primuscomm_reduce_scatter(primuscomm_group *group, const void *from, void *to,
                                            size_t count, primuscomm_type type, primuscomm_op op,
                                            const primuscomm_queue *queue);
/* Only the root needs `to`. */
primuscomm_status primuscomm_reduce(primuscomm_group *group, const void *from, void *to,
                                    size_t count, primuscomm_type type, primuscomm_op op,
                                    int32_t root, const primuscomm_queue *queue);
/* `to` gets `bytes` from each rank. */
primuscomm_status primuscomm_allgather(primuscomm_group *group, const void *from, void *to,
                                       size_t bytes, const primuscomm_queue *queue);
/* Only the root needs `from`. */
primuscomm_status primuscomm_broadcast(primuscomm_group *group, const void *from, void *to,
                                       size_t bytes, int32_t root, const primuscomm_queue *queue);
/* Both arrays have `bytes` for each rank. */
primuscomm_status primuscomm_alltoall(primuscomm_group *group, const void *from, void *to,
                                      size_t bytes, const primuscomm_queue *queue);
/* The ranks' parts lie one after another, and the two arrays must not overlap. */
primuscomm_status primuscomm_alltoallv(primuscomm_group *group, const void *from,
                                       const size_t *from_bytes, void *to, const size_t *to_bytes,
                                       const primuscomm_queue *queue);

typedef struct {
    void *data;
    size_t bytes; /* the same at both ends */
    int32_t peer;
    int32_t sends; /* else it receives */
} primuscomm_transfer;

/* Does them all side by side. Messages between two ranks keep their order, among collectives too.
 */
primuscomm_status primuscomm_exchange(primuscomm_group *group, const primuscomm_transfer *transfers,
                                      size_t count, const primuscomm_queue *queue);
/* A send may wait for its receive; two ranks that send to each other use primuscomm_exchange. */
primuscomm_status primuscomm_send(primuscomm_group *group, const void *from, size_t bytes,
                                  int32_t peer, const primuscomm_queue *queue);
primuscomm_status primuscomm_receive(primuscomm_group *group, void *to, size_t bytes, int32_t peer,
                                     const primuscomm_queue *queue);

/* ---- The same, in the order of a stream ---- */

/*
 * On a GPU these only put kernels into the stream. Keep the arrays alive until the stream has
 * passed them. A group's calls run in the order in which they were made, on whatever streams. With
 * host memory they are the calls above. A rank may use either kind where another uses the other.
 *
 * They can be captured in a graph, once the group has its windows: after primuscomm_connect, or the
 * same call outside a capture. The call that makes a window waits for the other ranks to make
 * theirs. It is for the caller to order a graph's launches among the group's other calls.
 */
primuscomm_status primuscomm_enqueue_allreduce(primuscomm_group *group, const void *from, void *to,
                                               size_t count, primuscomm_type type, primuscomm_op op,
                                               const primuscomm_queue *queue);
primuscomm_status primuscomm_enqueue_reduce_scatter(primuscomm_group *group, const void *from,
                                                    void *to, size_t count, primuscomm_type type,
                                                    primuscomm_op op,
                                                    const primuscomm_queue *queue);
primuscomm_status primuscomm_enqueue_reduce(primuscomm_group *group, const void *from, void *to,
                                            size_t count, primuscomm_type type, primuscomm_op op,
                                            int32_t root, const primuscomm_queue *queue);
primuscomm_status primuscomm_enqueue_allgather(primuscomm_group *group, const void *from, void *to,
                                               size_t bytes, const primuscomm_queue *queue);
primuscomm_status primuscomm_enqueue_broadcast(primuscomm_group *group, const void *from, void *to,
                                               size_t bytes, int32_t root,
                                               const primuscomm_queue *queue);
primuscomm_status primuscomm_enqueue_alltoall(primuscomm_group *group, const void *from, void *to,
                                              size_t bytes, const primuscomm_queue *queue);
primuscomm_status primuscomm_enqueue_alltoallv(primuscomm_group *group, const void *from,
                                               const size_t *from_bytes, void *to,
                                               const size_t *to_bytes,
                                               const primuscomm_queue *queue);
primuscomm_status primuscomm_enqueue_exchange(primuscomm_group *group,
                                              const primuscomm_transfer *transfers, size_t count,
                                              const primuscomm_queue *queue);

/* All ranks call it. It makes the windows for collectives and transfers between any ranks. */
primuscomm_status primuscomm_connect(primuscomm_group *group, const primuscomm_queue *queue);
/*
 * Waits for the stream, and fails if one of the group's kernels has. A kernel that fails ends, and
 * leaves its output undefined; primuscomm_health tells of that too, and later calls fail.
 */
primuscomm_status primuscomm_wait(primuscomm_group *group, const primuscomm_queue *queue);
/* Whether a call is still in a stream, or a graph's kernel waits. Any thread may call it. */
int32_t primuscomm_is_busy(primuscomm_group *group);
/* A kernel of later calls takes at most this many SMs; 0 is the default. Ranks may differ. */
void primuscomm_set_max_blocks(primuscomm_group *group, int32_t blocks);

/* ---- Execution plans, in the JSON of MSCCL++ ---- */

typedef struct primuscomm_plan primuscomm_plan;

typedef enum {
    PRIMUSCOMM_ALLREDUCE = 0,
    PRIMUSCOMM_ALLGATHER = 1,
    PRIMUSCOMM_REDUCE_SCATTER = 2,
    PRIMUSCOMM_ALLTOALL = 3,
    PRIMUSCOMM_OTHER_COLLECTIVE = 4, /* it can run, but its result cannot be verified */
} primuscomm_collective;

typedef struct {
    const char *name;
    const char *id; /* a hash of its content */
    primuscomm_collective collective;
    int32_t ranks;
    int32_t ranks_per_node; /* 0: any */
    int32_t in_place;
    int32_t input_chunks, output_chunks;
    uint64_t alignment;            /* of a chunk's bytes */
    uint64_t min_bytes, max_bytes; /* of the input; for an allgather, of the output */
} primuscomm_plan_facts;

/* An error gives the JSON path of the fault. */
primuscomm_status primuscomm_plan_parse(const char *text, size_t bytes, primuscomm_plan **plan);
primuscomm_status primuscomm_plan_load(const char *path, primuscomm_plan **plan);
/* Takes NULL. A registered plan stays in the registry. */
void primuscomm_plan_free(primuscomm_plan *plan);
const primuscomm_plan_facts *primuscomm_plan_about(const primuscomm_plan *plan);
/* The tag at `index`, or NULL past the last. Tags come from the plan's key "tags", or are set. */
const char *primuscomm_plan_tag(const primuscomm_plan *plan, size_t index, uint64_t *value);
primuscomm_status primuscomm_plan_set_tag(primuscomm_plan *plan, const char *name, uint64_t value);
/* How often it has run in this process. */
uint64_t primuscomm_plan_runs(const primuscomm_plan *plan);

/*
 * Fails with BAD_PLAN on a deadlock, a race or a wrong result. `findings` may be NULL; it gets
 * lines of "KIND: TEXT", warnings too, which live as long as the plan.
 */
primuscomm_status primuscomm_plan_verify(primuscomm_plan *plan, const char **findings);
/* Writes an SVG file, in which the operations at fault are red. */
primuscomm_status primuscomm_plan_draw(const primuscomm_plan *plan, const char *path);

/* One call of a collective. */
typedef struct {
    primuscomm_collective collective;
    const void *from;
    void *to;
    size_t input_bytes;
    primuscomm_type type; /* UINT8 where nothing is reduced */
    primuscomm_op op;
    const primuscomm_queue *queue;
} primuscomm_request;

/* All ranks call it. It does not verify the plan. */
primuscomm_status primuscomm_plan_run(primuscomm_group *group, primuscomm_plan *plan,
                                      const primuscomm_request *request);
/* To be captured, a plan must have run at that size before. */
primuscomm_status primuscomm_enqueue_plan(primuscomm_group *group, primuscomm_plan *plan,
                                          const primuscomm_request *request);

/*
 * Verifies the plan, and offers it to the collectives of every group of this process. All ranks
 * must register the same. The files that PRIMUSCOMM_PLANS names are registered by themselves.
 */
primuscomm_status primuscomm_register_plan(primuscomm_plan *plan);
/* Must not be called while a collective runs. */
void primuscomm_unregister_plans(void);
/* Whether any plan is registered for groups of this size. */
primuscomm_status primuscomm_has_plans(int32_t ranks, int32_t *any);

enum { PRIMUSCOMM_BUILT_IN = -1, PRIMUSCOMM_NO_OPINION = -2 };

/* Gets the plans that fit the call, of which there is at least one, and returns an index or one of
 * the two above. It must choose the same on all ranks. */
typedef int32_t primuscomm_selector(const primuscomm_group *group,
                                    const primuscomm_request *request,
                                    primuscomm_plan *const *plans, int32_t count, void *context);
/* NULL leaves the choice to the tuning table, and then to the order of registration. */
void primuscomm_set_selector(primuscomm_selector *selector, void *context);
/* What a collective would run: a plan, or NULL for the built-in algorithm. */
primuscomm_status primuscomm_select(primuscomm_group *group, const primuscomm_request *request,
                                    primuscomm_plan **plan);
/* The number of ranks on the group's first host. */
int32_t primuscomm_ranks_per_node(const primuscomm_group *group);

/* ---- Expert parallelism: the steps within one rank ---- */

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

/* Rows in several arrays, which may be other GPUs' memory. Nothing here is checked. */
typedef struct {
    const int32_t *slots;        /* [tokens, fanout]: rank_slots or expert_slots; -1 is none */
    const int64_t *destinations; /* [tokens, fanout]; NULL: column j goes to destination j */
    void *const *first_rows;     /* each destination's slot 0; the list lies on the device too */
    int32_t tokens;
    int32_t fanout;
    int32_t aligned; /* every address in first_rows is a multiple of 16, which is faster */
} primuscomm_row_table;

/* The sum of the biases, then of each row times its weight, as in primuscomm_ep_combine_bf16. */
typedef struct {
    primuscomm_type type; /* BFLOAT16 or FLOAT32 */
    int32_t hidden;
    const float *weights;  /* [tokens, fanout], or NULL */
    const void *biases[2]; /* [tokens, hidden], or NULL */
} primuscomm_row_sum;

primuscomm_status primuscomm_ep_scatter(primuscomm_device *device,
                                        const primuscomm_row_table *table, const void *tokens,
                                        size_t row_bytes, primuscomm_stream stream);
primuscomm_status primuscomm_ep_gather(primuscomm_device *device, const primuscomm_row_table *table,
                                       const primuscomm_row_sum *sum, void *tokens,
                                       primuscomm_stream stream);

typedef enum {
    PRIMUSCOMM_E4M3FN = 0,   /* up to 448 */
    PRIMUSCOMM_E4M3FNUZ = 1, /* up to 240, as on gfx942 */
} primuscomm_fp8_format;

/* Each 128 channels of a token have one scale: max(largest magnitude, 1e-4) over the format's. */
typedef struct {
    int32_t tokens;
    int32_t hidden;
    primuscomm_fp8_format format;
    int32_t round_scale; /* up to a power of two */
} primuscomm_fp8_shape;

/* `scales` is [tokens, ceil(hidden / 128)]. */
primuscomm_status primuscomm_ep_cast_fp8(primuscomm_device *device,
                                         const primuscomm_fp8_shape *shape,
                                         const primuscomm_bf16 *tokens, uint8_t *values,
                                         float *scales, primuscomm_stream stream);

/* ---- Expert parallelism: between ranks ---- */

/* Which rows go where. It serves any number of dispatches and combines. */
typedef struct primuscomm_route primuscomm_route;

/*
 * All ranks call it, after primuscomm_ep_layout. topk_idx and the layout's slots must outlive it.
 *
 * With max_tokens 0, a token goes once to each rank that has one of its experts, and arrives in an
 * array of primuscomm_ep_received rows. Otherwise it goes once to each expert, and arrives in
 * [local experts, ranks * max_tokens] rows, of which each expert's first ones are filled. Either
 * way rows are ordered by source rank, then token.
 */
primuscomm_status primuscomm_ep_route(primuscomm_group *group, const primuscomm_routing *routing,
                                      const primuscomm_layout *layout, int32_t max_tokens,
                                      const primuscomm_queue *queue, primuscomm_route **route);
/* Takes NULL. */
void primuscomm_ep_route_free(primuscomm_route *route);
/* The rows that arrive here from a rank, or from all with -1. */
int64_t primuscomm_ep_received(const primuscomm_route *route, int32_t rank);
/* [local experts, ranks] in host memory: the tokens that each rank has for each expert here. */
const int32_t *primuscomm_ep_expert_counts(const primuscomm_route *route);

/* Sends each token's row, of any type: values, FP8 scales, or anything else that goes with it. */
primuscomm_status primuscomm_ep_dispatch(const primuscomm_route *route, const void *tokens,
                                         size_t row_bytes, void *received,
                                         const primuscomm_queue *queue);
/* Sends topk_idx and the weights, which may be NULL. An expert of this rank arrives as its local
 * number, and any other as -1 with the weight 0. */
primuscomm_status primuscomm_ep_dispatch_topk(const primuscomm_route *route, const float *weights,
                                              int64_t *received_idx, float *received_weights,
                                              const primuscomm_queue *queue);
/* Returns the rows of an array in the shape of `received` to their tokens, and sums them. */
primuscomm_status primuscomm_ep_combine(const primuscomm_route *route, const void *received,
                                        const primuscomm_row_sum *sum, void *tokens,
                                        const primuscomm_queue *queue);

/* ---- Expert parallelism: between ranks, in the order of a stream ---- */

/*
 * What a dispatch and its combines share. The host never reads its arrays, which lie on the device.
 * Rows arrive as for primuscomm_ep_route. A bin is the one array of `rows` rows, or with max_tokens
 * a local expert's ranks * max_tokens rows. More rows than that fail the group.
 */
typedef struct {
    primuscomm_routing routing;
    primuscomm_layout layout; /* from primuscomm_ep_layout */
    int32_t max_tokens;       /* the same on all ranks */
    int32_t rows;             /* without max_tokens */

    /* A dispatch fills these. */
    int64_t *ranges;      /* [bins, ranks]: the first row from that rank << 32, and their number */
    int32_t *sources;     /* [bins, rows of a bin]: each row's token; on CPUs, all may omit it */
    int32_t *totals;      /* [bins]: the rows that have arrived */
    int32_t *most_tokens; /* [1]: for the kernels alone */
} primuscomm_ep_handle;

enum { PRIMUSCOMM_EP_ARRAYS = 4 };

/* What travels with each token. Arrays that are not used have 0 bytes in a row. */
typedef struct {
    struct {
        const void *tokens;
        void *received;
        size_t row_bytes;
    } arrays[PRIMUSCOMM_EP_ARRAYS];
    /* If not NULL, the first array's bf16 rows arrive as FP8, as from primuscomm_ep_cast_fp8. */
    const primuscomm_fp8_shape *cast;
    float *received_scales;
} primuscomm_ep_payload;

/*
 * With a `ticket`, a call that has max_tokens may only send, and leave the SMs free while the rows
 * travel. Its results are there after primuscomm_ep_complete, or after the group's next call of the
 * same function. Between hosts, all ranks must do this alike. Complete a ticket before a capture
 * begins or ends, and before a graph is launched.
 */
primuscomm_status primuscomm_ep_enqueue_dispatch(primuscomm_group *group,
                                                 const primuscomm_ep_handle *handle,
                                                 const primuscomm_ep_payload *payload,
                                                 const primuscomm_queue *queue, uint64_t *ticket);
/* A copy whose index in topk_idx has become -1 since the dispatch is left out of the sum. */
primuscomm_status primuscomm_ep_enqueue_combine(primuscomm_group *group,
                                                const primuscomm_ep_handle *handle,
                                                const void *received, const primuscomm_row_sum *sum,
                                                void *tokens, const primuscomm_queue *queue,
                                                uint64_t *ticket);
/* Enqueues what is left of that call, if anything. Its results are then there in this stream. */
primuscomm_status primuscomm_ep_complete(primuscomm_group *group, uint64_t ticket,
                                         const primuscomm_queue *queue);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
