/* primuscomm-selftest: does the installed library work on this machine? */
#include "bandwidth.h"
#include "cast.h"

#include <stdio.h>
#include <string.h>

static const char usage[] =
    "usage: primuscomm-selftest [--require-gpu] [--quick]\n"
    "  --require-gpu  fail, instead of skipping, where there is no GPU\n"
    "  --quick        time a tiny problem; its figures say nothing about the GPU\n";

static const workload_shape edge_cases[] = {
    {.tokens = 300, .hidden = 24, .topk = 6, .experts = 12, .ranks = 3, .seed = 1},
    {.tokens = 9, .hidden = 1001, .topk = 3, .experts = 7, .ranks = 7, .seed = 2},
    {.tokens = 0, .hidden = 64, .topk = 2, .experts = 4, .ranks = 2, .seed = 3},
};
enum { EDGE_CASES = sizeof edge_cases / sizeof *edge_cases, TIMED_REPEATS = 50 };

/* The size of DeepEP's own tests, which is well past any GPU's cache. */
static const workload_shape full_size = {
    .tokens = 4096, .hidden = 7168, .topk = 8, .experts = 256, .ranks = 8, .seed = 4};
static const workload_shape quick_size = {
    .tokens = 16, .hidden = 128, .topk = 2, .experts = 4, .ranks = 2, .seed = 5};

static void print_archs(const char *vendor, primuscomm_backend backend)
{
    const char *archs = primuscomm_archs(backend);
    printf("%s archs: %s\n", vendor, *archs ? archs : "none");
}

static bool check_cpu(primuscomm_device *cpu)
{
    bool passed = true;
    for (int i = 0; i < EDGE_CASES; i++) {
        workload work = workload_create(cpu, edge_cases[i]);
        for (workload_mode mode = BY_RANK; mode <= BY_EXPERT; mode++) {
            workload_run(&work, mode);
            passed = passed && workload_round_trips(&work, mode);
        }
        workload_destroy(&work);
    }
    printf("CPU: layout, permute and combine %s\n", passed ? "round trip ok" : "FAILED");
    return passed;
}

/* With `repeats` above 0, also times the kernels if they are right. */
static bool check_shape(primuscomm_device *gpu, primuscomm_device *cpu, workload_shape shape,
                        int repeats)
{
    workload work = workload_create(gpu, shape);
    workload reference = workload_create(cpu, shape);
    const char *difference = NULL;
    for (workload_mode mode = BY_RANK; mode <= BY_EXPERT && !difference; mode++) {
        workload_run(&work, mode);
        workload_run(&reference, mode);
        difference = workload_difference(&work, &reference);
    }
    if (difference)
        printf("GPU: FAILED: %s differs from the reference with %d tokens, hidden %d\n", difference,
               shape.tokens, shape.hidden);
    else if (repeats > 0)
        print_bandwidth(&work, &reference, repeats);
    workload_destroy(&work);
    workload_destroy(&reference);
    return !difference;
}

static bool check_gpu(primuscomm_device *cpu, bool required, bool quick)
{
    primuscomm_device *gpu;
    primuscomm_status status = primuscomm_device_open(PRIMUSCOMM_ANY_GPU, 0, &gpu);
    if (status != PRIMUSCOMM_OK) {
        bool skipped = status == PRIMUSCOMM_NO_GPU && !required;
        printf("GPU: %s, because %s:\n%s\n", skipped ? "skipped" : "FAILED",
               status == PRIMUSCOMM_NO_GPU ? "none was found" : "it cannot be used",
               primuscomm_last_error());
        return skipped;
    }
    printf("GPU: %s\n", primuscomm_device_name(gpu));
    bool passed = true;
    for (int i = 0; i < EDGE_CASES && passed; i++)
        passed = check_shape(gpu, cpu, edge_cases[i], 0);
    if (passed && !cast_matches(gpu, cpu)) {
        puts("GPU: FAILED: the cast to FP8 differs from the reference");
        passed = false;
    }
    if (passed)
        passed = check_shape(gpu, cpu, quick ? quick_size : full_size, quick ? 1 : TIMED_REPEATS);
    if (passed)
        puts("GPU: the kernels match the reference bit for bit");
    primuscomm_device_close(gpu);
    return passed;
}

int main(int argc, char **argv)
{
    bool require_gpu = false;
    bool quick = false;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--require-gpu") == 0) {
            require_gpu = true;
        } else if (strcmp(argv[i], "--quick") == 0) {
            quick = true;
        } else if (strcmp(argv[i], "--help") == 0) {
            fputs(usage, stdout);
            return 0;
        } else {
            fprintf(stderr, "error: unknown option %s\n%s", argv[i], usage);
            return 2;
        }
    }
    /* What was printed must survive a crash inside a driver. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    print_archs("HIP", PRIMUSCOMM_HIP);
    print_archs("CUDA", PRIMUSCOMM_CUDA);
    primuscomm_device *cpu;
    must(primuscomm_device_open(PRIMUSCOMM_CPU, 0, &cpu));
    bool passed = check_cpu(cpu) && check_gpu(cpu, require_gpu, quick);
    primuscomm_device_close(cpu);
    return passed ? 0 : 1;
}
