/* Short tests of each GPU that a rank sees. All data are read back and compared on the host. */
#include "../src/device.h"
#include "meter.h"

#include <ctype.h>

#define ENOUGH_SECONDS 0.01

/* The summed rows fit into a GPU's cache, so its clock bounds the speed, and not its memory. */
enum { HIDDEN = 1024, ROWS = 64, FANOUT = 16, BYTES_PER_TOKEN = 64 << 10, TIMINGS = 2 };

typedef struct {
    primuscomm_device *device;
    void *from, *to;
    uint64_t *pinned;
} bench;

typedef struct {
    primuscomm_device *device;
    void *to;
    const void *from;
    size_t bytes;
    const primuscomm_row_map *map; /* if it is a sum and no copy */
    const float *weights;
} operation;

void check_read_gpus(check_member *member)
{
    const comm_vendor *vendors[] = {&comm_cuda, &comm_hip};
    for (size_t i = 0; i < COUNT(vendors) && !member->gpu_count; i++) {
        comm_gpu gpu = {vendors[i]};
        int count = 0;
        /* An error from an installed runtime is more useful than the absence of the other
         * runtime. */
        if (comm_gpu_count(&gpu, &count) != PRIMUSCOMM_OK &&
            (gpu.runtime.init || !*member->gpu_note))
            snprintf(member->gpu_note, NOTE_BYTES, "%s",
                     gpu.runtime.init ? primuscomm_last_error()
                                      : "neither CUDA's driver nor HIP's runtime is installed");
        member->gpu_count = MIN(count, MAX_GPUS);
        for (int number = 0, device; number < member->gpu_count; number++) {
            char *address = member->gpus[number];
            if (gpu.runtime.device_get(&device, number) ||
                gpu.runtime.device_address(address, DEVICE_BYTES - 1, device))
                snprintf(address, DEVICE_BYTES, "GPU %d", number);
            else
                for (; *address; address++)
                    *address = (char)tolower(*address);
        }
        if (count)
            *member->gpu_note = '\0';
        if (count > MAX_GPUS)
            snprintf(member->gpu_note, NOTE_BYTES, "a task tests only its first %d GPUs", MAX_GPUS);
    }
}

static primuscomm_status run(const operation *work, long calls)
{
    for (long i = 0; i < calls; i++)
        TRY(work->map ? primuscomm_ep_combine_bf16(work->device, work->map, work->from,
                                                   work->weights, work->to, NULL)
                      : primuscomm_copy(work->device, work->to, work->from, work->bytes, NULL));
    return primuscomm_synchronize(work->device, NULL);
}

/* `amount` is that of one call. */
static primuscomm_status time_calls(const operation *work, double amount, float *speed)
{
    for (long calls = 1, timings = 0; timings < TIMINGS;) {
        double began = comm_now();
        TRY(run(work, calls));
        double seconds = comm_now() - began;
        *speed = MAX(*speed, (float)(amount * (double)calls / seconds * 1e-9));
        if (seconds < ENOUGH_SECONDS / 2)
            calls *= 4;
        else
            timings++;
    }
    return PRIMUSCOMM_OK;
}

static primuscomm_status copy(const bench *own, void *to, const void *from, size_t bytes,
                              float *speed)
{
    operation work = {own->device, to, from, bytes};
    return speed ? time_calls(&work, (double)bytes, speed) : run(&work, 1);
}

static primuscomm_status read_back(const bench *own, const void *from, size_t bytes, uint64_t salt,
                                   float *speed, bool *corrupt)
{
    memset(own->pinned, 0, bytes);
    TRY(copy(own, own->pinned, from, bytes, speed));
    *corrupt |= !check_has_pattern(own->pinned, bytes, salt);
    return PRIMUSCOMM_OK;
}

static primuscomm_status test_memory(const bench *own, size_t bytes, uint64_t salt,
                                     check_gpu *result)
{
    float *speeds = result->speeds;
    check_fill_pattern(own->pinned, bytes, salt);
    TRY(copy(own, own->from, own->pinned, bytes, &speeds[GPU_FROM_HOST]));
    TRY(read_back(own, own->from, bytes, salt, &speeds[GPU_TO_HOST],
                  &result->corrupt[GPU_TO_HOST]));
    TRY(copy(own, own->to, own->from, bytes, &speeds[GPU_MEMORY]));
    return read_back(own, own->to, bytes, salt, NULL, &result->corrupt[GPU_MEMORY]);
}

typedef struct {
    primuscomm_bf16 packed[ROWS * HIDDEN];
    int32_t rows[]; /* [tokens, FANOUT], and then as many weights */
} summands;

static primuscomm_status sum_on(primuscomm_device *device, const summands *input, int32_t tokens,
                                void *sums, float *speed)
{
    primuscomm_row_map map = {input->rows, tokens, FANOUT, ROWS, HIDDEN};
    operation work = {device, sums, input->packed,
                      0,      &map, (const float *)(input->rows + (size_t)tokens * FANOUT)};
    return speed ? time_calls(&work, 2.0 * tokens * FANOUT * HIDDEN, speed) : run(&work, 1);
}

/* The kernel's fused multiply-adds must give the CPU's bits. */
static primuscomm_status test_arithmetic(const bench *own, size_t bytes, check_gpu *result)
{
    int32_t tokens = (int32_t)(bytes / BYTES_PER_TOKEN);
    size_t terms = (size_t)tokens * FANOUT,
           sum_bytes = (size_t)tokens * HIDDEN * sizeof(primuscomm_bf16);
    summands *input = (summands *)own->pinned;
    for (size_t i = 0; i < COUNT(input->packed); i++)
        input->packed[i] =
            (primuscomm_bf16)(0x3e00 + i * 2654435761U % 0x301 + (i % 3 ? 0 : 0x8000));
    for (size_t i = 0; i < terms; i++) {
        input->rows[i] = (int32_t)((i * 37 + i / FANOUT) % ROWS);
        ((float *)(input->rows + terms))[i] = 1 / (float)(1 + i % 251);
    }
    AUTO_FREE char *expected = NULL;
    ALLOCATE(expected, sum_bytes);
    TRY(sum_on(&(primuscomm_device){NULL}, input, tokens, expected, NULL));
    TRY(copy(own, own->from, input, sizeof *input + terms * (sizeof(int32_t) + sizeof(float)),
             NULL));
    TRY(sum_on(own->device, own->from, tokens, own->to, &result->speeds[GPU_ARITHMETIC]));
    TRY(copy(own, own->pinned, own->to, sum_bytes, NULL));
    result->corrupt[GPU_ARITHMETIC] = memcmp(own->pinned, expected, sum_bytes) != 0;
    return PRIMUSCOMM_OK;
}

static primuscomm_status test_alone(bench *own, int number, size_t bytes, check_gpu *result)
{
    TRY(primuscomm_device_open(PRIMUSCOMM_ANY_GPU, number, &own->device));
    snprintf(result->model, sizeof result->model, "%s", primuscomm_device_name(own->device));
    TRY(primuscomm_alloc(own->device, bytes, &own->from));
    TRY(primuscomm_alloc(own->device, bytes, &own->to));
    TRY(comm_gpu_alloc(own->device->gpu, MEMORY_PINNED, bytes, (void **)&own->pinned));
    TRY(test_arithmetic(own, bytes, result));
    /* Each GPU keeps a pattern of its own, so a copy to a peer that does nothing is noticed. */
    return test_memory(own, bytes, (uint64_t)(number + 1) << 40, result);
}

static primuscomm_status test_peer(const bench *own, int number, const bench *peer, size_t bytes,
                                   float *speed, bool *corrupt)
{
    /* Without peer access the runtime copies through the host, as it would for the job. */
    (void)comm_gpu_enable_peer(own->device->gpu, primuscomm_device_number(peer->device));
    (void)comm_gpu_enable_peer(peer->device->gpu, primuscomm_device_number(own->device));
    TRY(copy(own, peer->to, own->from, bytes, speed));
    return read_back(peer, peer->to, bytes, (uint64_t)(number + 1) << 40, NULL, corrupt);
}

static void release(bench *own)
{
    if (!own->device)
        return;
    if (own->pinned)
        comm_gpu_free(own->device->gpu, MEMORY_PINNED, own->pinned);
    primuscomm_free(own->device, own->from);
    primuscomm_free(own->device, own->to);
    primuscomm_device_close(own->device);
}

static void note_failure(primuscomm_status status, check_gpu *result)
{
    result->lacks_code |= status == PRIMUSCOMM_NO_DEVICE_CODE;
    if (status != PRIMUSCOMM_OK)
        snprintf(result->error, sizeof result->error, "%s", primuscomm_last_error());
    for (char *line_end; (line_end = strchr(result->error, '\n'));)
        *line_end = ' ';
}

static bool is_sound(const check_gpu *result)
{
    return !*result->error && !result->corrupt[GPU_TO_HOST] && !result->corrupt[GPU_MEMORY];
}

void check_test_gpus(const check_member *member, size_t bytes, check_gpu *results)
{
    bytes = MAX(bytes, 2 * sizeof(summands));
    bench benches[MAX_GPUS] = {0};
    for (int i = 0; i < member->gpu_count; i++)
        note_failure(test_alone(&benches[i], i, bytes, &results[i]), &results[i]);
    /* A quarter of the size saturates the fastest link, and there are many pairs to test. */
    size_t peer_bytes = ROUND_UP(bytes / 4, sizeof(uint64_t));
    for (int i = 0; i < member->gpu_count; i++)
        for (int peer = 0; peer < member->gpu_count; peer++)
            if (peer != i && is_sound(&results[i]) && is_sound(&results[peer]))
                note_failure(test_peer(&benches[i], i, &benches[peer], peer_bytes,
                                       &results[i].speeds[GPU_TO_PEER + peer],
                                       &results[i].corrupt[GPU_TO_PEER + peer]),
                             &results[i]);
    for (int i = 0; i < member->gpu_count; i++)
        release(&benches[i]);
}
