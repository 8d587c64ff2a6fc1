#include "build/component/parallelism.h"

#include "build/component/component.h"
#include "core/process.h"

#define GPU_JOB_BYTES (2ULL << 30)
#define HOST_JOB_BYTES (512ULL << 20)

/* One more step than cores keeps the cores busy while a step waits, and evens out the last
 * round. */
int pb_parallel_steps(const pb_build *build)
{
    uint64_t largest = GPU_JOB_BYTES;
    PB_EACH (component, build->components)
        largest = PB_MAX(largest, pb_memory_per_job(*component));
    int cores = pb_core_count();
    return build->options->jobs ?: cores + (pb_memory_limit() / largest > (uint64_t)cores);
}

/* Components that may build at the same time as this one share the machine with it. */
static int count_sharers(const pb_step *step)
{
    size_t index = ((const pb_component_step *)step->detail)->component->index;
    int count = 1;
    PB_EACH (other, step->build->components) {
        bool waits = ((const pb_component_step *)(*other)->detail)->component->awaits[index];
        PB_EACH (lower, (*other)->below)
            waits |= *lower == step;
        count += *other != step && !(*other)->settled && !waits &&
                 pb_steps_have(&step->build->scheduled, *other);
    }
    return PB_MIN(count, pb_parallel_steps(step->build));
}

uint64_t pb_memory_per_job(const pb_step *step)
{
    const pb_component_step *self = step->detail;
    return self->component->memory_per_job ?: self->arch.count ? GPU_JOB_BYTES : HOST_JOB_BYTES;
}

void pb_parallelism_set(const pb_step *step, pb_runner *runner)
{
    int sharers = count_sharers(step);
    uint64_t by_cores = (pb_core_count() + sharers - 1) / sharers;
    /* Not every cluster confines a job to its cores. */
    const char *granted = pb_getenv("SLURM_CPUS_ON_NODE");
    if (step->build->options->only_step && granted)
        by_cores = PB_MIN(by_cores, strtoull(granted, NULL, 10));
    uint64_t by_memory = pb_memory_limit() / sharers / pb_memory_per_job(step);
    pb_runner_default_env(runner, "JOBS", "%ju", (uintmax_t)PB_MAX(PB_MIN(by_cores, by_memory), 1));
    pb_runner_default_env(runner, "MAX_JOBS", "%s", pb_env_get(&runner->env, "JOBS"));
    pb_runner_default_env(runner, "CMAKE_BUILD_PARALLEL_LEVEL", "%s",
                          pb_env_get(&runner->env, "JOBS"));
}
