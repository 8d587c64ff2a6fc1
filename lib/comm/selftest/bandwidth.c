#include "bandwidth.h"

#include "../src/common.h"

#include <stdio.h>

typedef void operation(const workload *work, workload_mode mode);

static double seconds_per_call(operation *run, const workload *work, workload_mode mode,
                               int repeats)
{
    run(work, mode);
    must(primuscomm_synchronize(work->device, NULL));
    double start = comm_now();
    for (int i = 0; i < repeats; i++)
        run(work, mode);
    must(primuscomm_synchronize(work->device, NULL));
    return (comm_now() - start) / repeats;
}

static void copy_half_of_packed(const workload *work, __attribute__((unused)) workload_mode mode)
{
    char *packed = work->arrays[PACKED];
    size_t half = work->bytes[PACKED] / 2;
    must(primuscomm_copy(work->device, packed + half, packed, half, NULL));
}

/* Permute and combine both touch each token once, and each of its copies once. */
static double bytes_moved(const workload *reference, workload_mode mode)
{
    primuscomm_row_map map = workload_map(reference, mode);
    int64_t rows = map.tokens;
    for (int64_t at = 0; at < (int64_t)map.tokens * map.fanout; at++)
        rows += map.rows[at] >= 0;
    return (double)rows * map.hidden * sizeof(primuscomm_bf16);
}

static void print_row(const char *name, double bytes, double seconds, double copy_rate)
{
    printf("  %-22s %10.1f %10.1f %8.0f%%\n", name, seconds * 1e6, bytes / seconds * 1e-9,
           100 * bytes / seconds / copy_rate);
}

void print_bandwidth(const workload *work, const workload *reference, int repeats)
{
    static const struct {
        const char *name;
        operation *run;
        workload_mode mode;
    } kernels[] = {
        {"permute by rank", workload_permute, BY_RANK},
        {"combine by rank", workload_combine, BY_RANK},
        {"permute by expert", workload_permute, BY_EXPERT},
        {"combine by expert", workload_combine, BY_EXPERT},
    };
    workload_shape shape = work->shape;
    printf("%d tokens, hidden %d, top-%d of %d experts, %d ranks; GB/s counts reads and writes\n",
           shape.tokens, shape.hidden, shape.topk, shape.experts, shape.ranks);
    printf("  %-22s %10s %10s %9s\n", "", "us", "GB/s", "of copy");

    double copy_bytes = (double)work->bytes[PACKED];
    double copy_seconds = seconds_per_call(copy_half_of_packed, work, BY_RANK, repeats);
    double copy_rate = copy_bytes / copy_seconds;
    print_row("device-to-device copy", copy_bytes, copy_seconds, copy_rate);
    for (size_t i = 0; i < sizeof kernels / sizeof *kernels; i++)
        print_row(kernels[i].name, bytes_moved(reference, kernels[i].mode),
                  seconds_per_call(kernels[i].run, work, kernels[i].mode, repeats), copy_rate);
    printf("  %-22s %10.1f\n", "layout",
           seconds_per_call(workload_lay_out, work, BY_RANK, repeats) * 1e6);
}
