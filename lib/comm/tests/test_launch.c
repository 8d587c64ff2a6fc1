/* The host's path to a GPU, against the fake driver of the vendor named by the argument. */
#include "../selftest/streams.h"
#include "fake_driver.h"
#include "testing.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static const struct vendor {
    primuscomm_backend backend;
    const char *library, *gpus_variable, *arch_variable;
    const char *load, *find, *launch, *alloc;
} cuda = {PRIMUSCOMM_CUDA,    "libcuda.so.1",        "FAKE_CUDA_GPUS", "CUDAARCHS",
          "cuModuleLoadData", "cuModuleGetFunction", "cuLaunchKernel", "cuMemAlloc_v2"},
  hip = {PRIMUSCOMM_HIP,      "libamdhip64.so.7",     "FAKE_HIP_GPUS",         "GPU_TARGETS",
         "hipModuleLoadData", "hipModuleGetFunction", "hipModuleLaunchKernel", "hipMalloc"};

static const struct vendor *vendor;
static const fake_driver_state *driver;
static int callers_device;

static int reset_driver(__attribute__((unused)) void **state)
{
    callers_device = driver->current_device();
    return unsetenv("FAKE_FAILURE") || setenv(vendor->gpus_variable, "2", 1);
}

static int check_nothing_is_left(__attribute__((unused)) void **state)
{
    return driver->held != 0 || driver->current_device() != callers_device;
}

static void make_fail(const char *function, int error)
{
    char failure[64];
    snprintf(failure, sizeof failure, "%s %d", function, error);
    setenv("FAKE_FAILURE", failure, 1);
}

static void need_device_code(void)
{
    if (!*primuscomm_archs(vendor->backend)) {
        print_message("skipped: the library was built with no %s\n", vendor->arch_variable);
        skip();
    }
}

static primuscomm_device *open_gpu(primuscomm_backend backend, int ordinal)
{
    need_device_code();
    primuscomm_device *gpu;
    assert_ok(primuscomm_device_open(backend, ordinal, &gpu));
    return gpu;
}

TEST(launches_match_the_reference)
{
    const workload_shape shapes[] = {{20, 40, 3, 6, 3, 1},
                                     {3, 5, 2, 2, 1, 2},
                                     {0, 8, 2, 2, 2, 3},
                                     {2, 0, 1, 1, 1, 4},
                                     {2, 8, 0, 1, 1, 5}};
    primuscomm_device *gpu = open_gpu(PRIMUSCOMM_ANY_GPU, 0);
    for (size_t i = 0; i < COUNT(shapes); i++) {
        workload work = workload_create(gpu, shapes[i]);
        workload reference = workload_create(cpu, shapes[i]);
        for (workload_mode mode = BY_RANK; mode <= BY_EXPERT; mode++) {
            workload_run(&work, mode);
            workload_run(&reference, mode);
            assert_same_arrays(&work, &reference);
        }
        workload_destroy(&work);
        workload_destroy(&reference);
    }
    primuscomm_device_close(gpu);
}

TEST(work_goes_to_the_chosen_gpu_and_stream)
{
    primuscomm_device *gpu = open_gpu(vendor->backend, 1);
    assert_non_null(strstr(primuscomm_device_name(gpu), "GPU 1"));
    workload work = workload_create(gpu, (workload_shape){2, 8, 1, 1, 1, 1});
    primuscomm_routing routing = workload_routing(&work);
    primuscomm_layout layout = workload_layout(&work);
    primuscomm_row_map map = workload_map(&work, BY_RANK);
    void *tokens = work.arrays[TOKENS], *packed = work.arrays[PACKED];
    void *streams[3];
    for (size_t i = 0; i < COUNT(streams); i++)
        assert_ok(streams_create(gpu, &streams[i]));
    assert_ok(primuscomm_ep_layout(gpu, &routing, &layout, streams[0]));
    assert_ptr_equal(driver->launch_stream, streams[0]);
    assert_ok(primuscomm_synchronize(gpu, streams[0]));
    assert_ok(primuscomm_ep_permute_bf16(gpu, &map, tokens, packed, streams[1]));
    assert_ptr_equal(driver->launch_stream, streams[1]);
    assert_ok(primuscomm_synchronize(gpu, streams[1]));
    assert_ok(primuscomm_ep_combine_bf16(gpu, &map, packed, NULL, tokens, streams[2]));
    assert_ptr_equal(driver->launch_stream, streams[2]);
    assert_int_equal(driver->launch_device, 1);
    assert_int_equal(driver->current_device(), callers_device);
    for (size_t i = 0; i < COUNT(streams); i++)
        streams_destroy(gpu, streams[i]);
    workload_destroy(&work);
    primuscomm_device_close(gpu);
}

TEST(an_absent_gpu_is_named)
{
    primuscomm_device *gpu;
    assert_fails(primuscomm_device_open(vendor->backend, 2, &gpu), PRIMUSCOMM_NO_GPU,
                 "no GPU 2: the runtime sees 2");
    unsetenv(vendor->gpus_variable);
    assert_fails(primuscomm_device_open(PRIMUSCOMM_ANY_GPU, 0, &gpu), PRIMUSCOMM_NO_GPU,
                 "(error 100)\nHIP: the runtime finds no usable GPU");
}

TEST(a_missing_arch_says_how_to_mend_it)
{
    primuscomm_device *gpu;
    make_fail(vendor->load, 209);
    assert_fails(primuscomm_device_open(PRIMUSCOMM_ANY_GPU, 0, &gpu), PRIMUSCOMM_NO_DEVICE_CODE,
                 vendor->arch_variable);
}

TEST(driver_errors_reach_the_caller)
{
    primuscomm_device *gpu = open_gpu(vendor->backend, 1), *second;
    make_fail(vendor->load, 222);
    assert_fails(primuscomm_device_open(vendor->backend, 1, &second), PRIMUSCOMM_DRIVER_ERROR,
                 primuscomm_archs(vendor->backend));
    make_fail(vendor->find, 500);
    assert_fails(primuscomm_device_open(vendor->backend, 1, &second), PRIMUSCOMM_DRIVER_ERROR,
                 "(error 500)");
    void *memory;
    make_fail(vendor->alloc, 2);
    assert_fails(primuscomm_alloc(gpu, 1, &memory), PRIMUSCOMM_NO_MEMORY, "allocating");
    primuscomm_bf16 token;
    primuscomm_row_map map = {.tokens = 1, .hidden = 1};
    make_fail(vendor->launch, 719);
    assert_fails(primuscomm_ep_combine_bf16(gpu, &map, NULL, NULL, &token, NULL),
                 PRIMUSCOMM_DRIVER_ERROR, "primuscomm_gather_rows failed: fake trouble");
    primuscomm_device_close(gpu);
}

#define DRIVER_TEST(name) cmocka_unit_test_setup_teardown(name, reset_driver, check_nothing_is_left)

int main(int argc, char **argv)
{
    vendor = argc > 1 && strcmp(argv[1], "HIP") == 0 ? &hip : &cuda;
    void *library = dlopen(vendor->library, RTLD_NOW);
    driver = library ? dlsym(library, "fake_driver") : NULL;
    if (!driver) {
        fprintf(stderr, "the fake %s must come first in LD_LIBRARY_PATH\n", vendor->library);
        return 1;
    }
    const struct CMUnitTest tests[] = {
        DRIVER_TEST(launches_match_the_reference),
        DRIVER_TEST(work_goes_to_the_chosen_gpu_and_stream),
        DRIVER_TEST(an_absent_gpu_is_named),
        DRIVER_TEST(a_missing_arch_says_how_to_mend_it),
        DRIVER_TEST(driver_errors_reach_the_caller),
    };
    return cmocka_run_group_tests(tests, open_cpu, close_cpu);
}
