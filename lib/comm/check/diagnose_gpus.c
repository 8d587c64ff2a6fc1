/* Compares each GPU with the others of its model, on all hosts. */
#include "check.h"

#include <math.h>

const char *const check_gpu_test_names[] = {"memory", "arithmetic", "from_host", "to_host"};

typedef struct {
    check_run *run;
    bool *slow_ranks;
    float usual[GPU_TO_PEER + 1];
} gpu_baseline;

/* The usual speed is the median, because CPU sockets and PCIe bridges make some copies on a healthy
 * host much faster. */
static void find_usual(gpu_baseline *self, const char *model, float *speeds)
{
    for (int kind = 0; kind <= GPU_TO_PEER; kind++) {
        size_t count = 0;
        EACH (gpu, self->run->gpus)
            for (int test = kind; test < (kind < GPU_TO_PEER ? kind + 1 : GPU_TESTS); test++)
                if (gpu->speeds[test] > 0 && strcmp(gpu->model, model) == 0)
                    speeds[count++] = gpu->speeds[test];
        self->usual[kind] = check_quantile(speeds, count, 0.5);
    }
}

/* Work inside a GPU does not depend on its PCIe slot, so its threshold is tighter. */
static bool is_slow(const gpu_baseline *self, const check_gpu *gpu, int test)
{
    double share = self->run->options->slow_below;
    return gpu->speeds[test] > 0 &&
           gpu->speeds[test] <
               self->usual[MIN(test, GPU_TO_PEER)] * (test < GPU_FROM_HOST ? sqrt(share) : share);
}

static bool is_bad(const gpu_baseline *self, const check_gpu *gpu, int test)
{
    return gpu->corrupt[test] || is_slow(self, gpu, test);
}

/* A rank's GPUs follow each other in the list. */
static int count_bad_peers(const gpu_baseline *self, const check_gpu *gpu, int side)
{
    int count = 0;
    for (int peer = 0; peer < self->run->members[gpu->rank].gpu_count; peer++)
        count += side == SENDS ? is_bad(self, gpu, GPU_TO_PEER + peer)
                               : is_bad(self, gpu - gpu->number + peer, GPU_TO_PEER + gpu->number);
    return count;
}

static void add_gpu_suspect(const gpu_baseline *self, const check_gpu *suspect,
                            const check_gpu *gpu, int test, const char *what)
{
    const char *address = self->run->members[suspect->rank].gpus[suspect->number];
    const char *unit = test == GPU_ARITHMETIC ? "GFLOP/s" : "GB/s";
    if (gpu->corrupt[test])
        check_add_suspect(self->run, "gpu", suspect->rank, -1, address,
                          "GPU %d gives wrong data in %s", suspect->number, what);
    else
        check_add_suspect(self->run, "gpu", suspect->rank, -1, address,
                          "GPU %d reaches %.3g %s in %s, and the usual is %.3g", suspect->number,
                          gpu->speeds[test], unit, what, self->usual[MIN(test, GPU_TO_PEER)]);
}

/* A bad copy is blamed on the GPU that has more bad copies. Each GPU is named once for each
 * direction. */
static void diagnose_peers(const gpu_baseline *self, const check_gpu *gpu, int side)
{
    const check_member *member = &self->run->members[gpu->rank];
    int own = count_bad_peers(self, gpu, side);
    for (int number = 0; own && number < member->gpu_count; number++) {
        const check_gpu *peer = gpu - gpu->number + number, *sender = side == SENDS ? gpu : peer;
        int test = GPU_TO_PEER + (side == SENDS ? number : gpu->number);
        if (!is_bad(self, sender, test) ||
            own + (side == SENDS) <= count_bad_peers(self, peer, !side))
            continue;
        char what[NOTE_BYTES];
        int length = snprintf(what, sizeof what, "copies %s GPU %d (%s)",
                              side == SENDS ? "to" : "from", number, member->gpus[number]);
        if (own > 1)
            snprintf(what + length, sizeof what - length, " and %d more", own - 1);
        return add_gpu_suspect(self, gpu, sender, test, what);
    }
}

static void diagnose_gpu(const gpu_baseline *self, const check_gpu *gpu)
{
    static const char *const what[] = {"copies within its memory", "arithmetic",
                                       "copies from the host", "copies to the host"};
    if (self->slow_ranks) {
        for (int test = 0; test < GPU_TESTS; test++)
            self->slow_ranks[gpu->rank] |= is_slow(self, gpu, test);
        return;
    }
    if (*gpu->error && !gpu->lacks_code)
        check_add_suspect(self->run, "gpu", gpu->rank, -1,
                          self->run->members[gpu->rank].gpus[gpu->number], "GPU %d fails: %s",
                          gpu->number, gpu->error);
    for (int test = 0; test < GPU_TO_PEER; test++)
        if (is_bad(self, gpu, test))
            add_gpu_suspect(self, gpu, gpu, test, what[test]);
    diagnose_peers(self, gpu, SENDS);
    diagnose_peers(self, gpu, RECEIVES);
}

static primuscomm_status find_hosts_without(check_run *run)
{
    AUTO_FREE bool *has_gpu = NULL;
    ALLOCATE(has_gpu, run->hosts);
    int32_t with = 0;
    EACH (gpu, run->gpus) {
        with += !has_gpu[check_host_of(run, gpu->rank)];
        has_gpu[check_host_of(run, gpu->rank)] = true;
    }
    for (int32_t host = 0; 2 * with >= run->hosts && host < run->hosts; host++)
        if (!has_gpu[host] && !run->lost[run->leaders[host]] &&
            !run->members[run->leaders[host]].gpu_count)
            check_add_suspect(run, "gpu", run->leaders[host], -1, "",
                              "the other hosts have GPUs, and here %s",
                              run->members[run->leaders[host]].gpu_note);
    return PRIMUSCOMM_OK;
}

primuscomm_status check_diagnose_gpus(check_run *run, bool *slow_ranks)
{
    AUTO_FREE float *speeds = NULL;
    AUTO_FREE bool *diagnosed = NULL;
    ALLOCATE(speeds, run->gpus.count * MAX_GPUS);
    ALLOCATE(diagnosed, run->gpus.count);
    gpu_baseline self = {run, slow_ranks};
    const check_gpu *gpus = run->gpus.items;
    for (size_t first = 0; first < run->gpus.count; first++) {
        if (diagnosed[first])
            continue;
        find_usual(&self, gpus[first].model, speeds);
        for (size_t i = first; i < run->gpus.count; i++)
            if (strcmp(gpus[i].model, gpus[first].model) == 0) {
                diagnosed[i] = true;
                diagnose_gpu(&self, &gpus[i]);
            }
    }
    return slow_ranks ? PRIMUSCOMM_OK : find_hosts_without(run);
}
