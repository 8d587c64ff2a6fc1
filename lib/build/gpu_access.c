#include "build/gpu_access.h"

#include "gpu/host.h"

int pb_gpus_find(pb_build *build)
{
    build->gpus = pb_host_gpus();
    PB_AUTO(pb_strings) devices = pb_host_gpu_devices();
    if (json_array_size(build->gpus) && devices.count)
        return 0;
    return pb_fail("--gpus was given, but this host shows no GPU"),
           pb_hint(
               "AMD's need /dev/kfd, and NVIDIA's a working nvidia-smi; under Slurm, ask for one");
}

void pb_gpus_describe(pb_step *step)
{
    PB_AUTO(pb_buffer) text = {0};
    PB_JSON_EACH (gpu, step->build->gpus)
        pb_buffer_printf(&text, "%s (%s) ", pb_json_text(gpu, "arch"), pb_json_text(gpu, "driver"));
    if (text.size)
        pb_step_input(step, "gpus", "%s", text.data);
}

static int mount_driver_file(pb_runner *runner, const char *folder, const char *name,
                             const char *path)
{
    PB_AUTO_FREE char *place = pb_format("driver/%s/%s", folder, name);
    return pb_sandbox_share(&runner->sandbox, &(pb_share){place, (char *)path, PB_SHARE_READ_ONLY});
}

static int mount_program(pb_runner *runner, const char *name)
{
    PB_AUTO(pb_strings) folders = pb_split(getenv("PATH") ?: "", ":");
    PB_EACH (folder, folders) {
        PB_AUTO_FREE char *path = pb_path_join(*folder, name);
        if (*path == '/' && pb_file_exists(path))
            return mount_driver_file(runner, "bin", name, path);
    }
    return 0;
}

int pb_gpus_mount(pb_runner *runner)
{
    static const char *const passed[] = {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
                                         "ROCR_VISIBLE_DEVICES"};
    if (!runner->step->build->gpus || runner->sandbox.on_host)
        return 0;
    runner->sandbox.devices = pb_host_gpu_devices();
    for (size_t i = 0; i < PB_COUNT(passed); i++)
        if (getenv(passed[i]))
            pb_runner_default_env(runner, passed[i], "%s", getenv(passed[i]));
    PB_AUTO(pb_strings) libraries = pb_host_driver_libraries();
    if (!libraries.count)
        return 0;
    PB_EACH (library, libraries) {
        char *path = *library, *name = strsep(&path, "=");
        PB_TRY(mount_driver_file(runner, "lib", name, path));
    }
    pb_runner_prepend_path(runner, "LD_LIBRARY_PATH", pb_runner_inside(runner, "driver/lib"));
    pb_runner_prepend_path(runner, "PATH", pb_runner_inside(runner, "driver/bin"));
    return mount_program(runner, "nvidia-smi");
}

int pb_gpus_run_exclusively(pb_step *step, int (*work)(pb_step *step))
{
    if (!step->build->gpus)
        return work(step);
    pthread_mutex_lock(&step->build->gpus_in_use);
    int result = work(step);
    pthread_mutex_unlock(&step->build->gpus_in_use);
    return result;
}
