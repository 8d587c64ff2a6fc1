#include "gpu/host.h"

#include "core/process.h"
#include "gpu/devices.h"

#include <fnmatch.h>
#include <glob.h>

static pb_strings matching(const char *pattern)
{
    pb_strings paths = {0};
    glob_t found;
    if (glob(pattern, GLOB_BRACE, NULL, &found) == 0)
        pb_strings_extend(&paths, (const char *const *)found.gl_pathv);
    globfree(&found);
    return paths;
}

static pb_strings lines_from(const char *const *argv)
{
    PB_AUTO(pb_buffer) output = {0};
    int status = pb_process_run(&(pb_command){argv, .output = &output});
    pb_error_clear();
    return pb_split(status == 0 ? output.data : "", "\n");
}

static void add_gpu(json_t *gpus, const char *arch, const char *name, const char *driver)
{
    json_array_append_new(
        gpus, json_pack("{s:s, s:s, s:s}", "arch", arch, "name", name, "driver", driver));
}

static void add_amd_gpus(json_t *gpus)
{
    PB_AUTO(pb_gpus) found = {0};
    pb_gpus_list_amd("/", &found);
    PB_AUTO_FREE char *driver = pb_gpu_driver_version("/", PB_VENDOR_AMD);
    PB_EACH (gpu, found)
        if (*gpu->arch)
            add_gpu(gpus, gpu->arch, "AMD GPU", driver ?: "the kernel's amdgpu");
}

static void add_nvidia_gpus(json_t *gpus)
{
    PB_AUTO(pb_strings)
    lines = lines_from(PB_ARGV("nvidia-smi", "--query-gpu=name,compute_cap,driver_version",
                               "--format=csv,noheader"));
    PB_EACH (line, lines) {
        PB_AUTO(pb_strings) fields = pb_split(*line, ",");
        if (fields.count != 3)
            continue;
        PB_AUTO_FREE char *arch = pb_format("sm_%.0f", 10 * strtod(fields.items[1], NULL));
        add_gpu(gpus, arch, pb_trim(fields.items[0]), pb_trim(fields.items[2]));
    }
}

json_t *pb_host_gpus(void)
{
    json_t *gpus = json_array();
    add_amd_gpus(gpus);
    add_nvidia_gpus(gpus);
    return gpus;
}

pb_strings pb_host_gpu_devices(void)
{
    return matching("/dev/{kfd,dri,nvidia*}");
}

bool pb_is_driver_library(const char *name)
{
    return fnmatch(
               "lib@(cuda|cudadebugger|nvcuvid|nvoptix|nvidia-@(ml|ptxjitcompiler|nvvm*|gpucomp|"
               "encode|opencl|allocator|cfg|pkcs11*)).so.*",
               name, FNM_EXTMATCH) == 0;
}

/* A line is: libcuda.so.1 (libc6,x86-64) => /usr/lib/libcuda.so.1 */
pb_strings pb_host_driver_libraries(void)
{
    PB_AUTO(pb_strings) lines = lines_from(PB_ARGV("/sbin/ldconfig", "-p"));
    pb_strings libraries = {0};
    PB_EACH (line, lines) {
        PB_AUTO(pb_strings) words = pb_split(*line, " \t");
        if (words.count >= 4 && pb_is_driver_library(words.items[0]) &&
            strstr(words.items[1], "64") && !pb_env_get(&libraries, words.items[0]))
            pb_env_set(&libraries, words.items[0], words.items[words.count - 1]);
    }
    return libraries;
}
