#include "build/compiler_probe.h"

#include "build/component.h"

typedef struct {
    pb_vendor vendor;
    const char *program;
    const char *variable; /* names the compiler */
    const char *homes;    /* variables that name a toolkit, and then the usual one */
} toolchain;

static const toolchain toolchains[] = {
    {PB_VENDOR_AMD, "hipcc", "HIPCXX", "ROCM_PATH ROCM_HOME /opt/rocm"},
    {PB_VENDOR_NVIDIA, "nvcc", "CUDACXX", "CUDA_HOME CUDA_PATH /usr/local/cuda"},
};

static char *find_compiler(const pb_job *job, const toolchain *tools)
{
    PB_AUTO(pb_strings) named = pb_split(pb_env_get(&job->env, tools->variable) ?: "", " ");
    if (named.count)
        return pb_job_find_program(job, named.items[0]);
    PB_AUTO(pb_strings) homes = pb_split(tools->homes, " ");
    char *found = NULL;
    PB_EACH (home, homes) {
        bool usual = **home == '/';
        PB_AUTO_FREE char *path = pb_format("%s/bin/%s", usual ? *home : pb_env_get(&job->env, *home) ?: "/none", tools->program);
        if (!found && usual)
            found = pb_job_find_program(job, tools->program);
        found = found ?: pb_job_find_program(job, path);
    }
    return found;
}

/* Plain commands may use any compiler, so they are held to one only if they show that they do. */
static bool uses(const pb_component_step *self, const toolchain *tools)
{
    bool found = self->component->system || self->component->device_code.required;
    PB_EACH (command, self->script.phases[PB_RUN])
        found |= strstr(*command, tools->program) != NULL;
    return found &&
           (self->component->system || self->component->resume || !self->component->pre.count);
}

static pb_strings probe_command(const char *compiler, const pb_arch *arch)
{
    pb_strings argv = {0};
    pb_strings_add(&argv, compiler);
    if (arch->vendor == PB_VENDOR_AMD) {
        pb_strings_addf(&argv, "--offload-arch=%s", arch->name);
        pb_strings_extend(&argv, PB_ARGV("-###", "-nogpuinc", "-nogpulib", "-x", "hip"));
    } else {
        pb_strings_addf(&argv, "-arch=%s", arch->name);
        pb_strings_extend(&argv, PB_ARGV("--dryrun", "-x", "cu"));
    }
    pb_strings_extend(&argv, PB_ARGV("-c", "/dev/null"));
    return argv;
}

/* Any other complaint is left for the build to meet. */
static bool refuses_the_arch(const char *line)
{
    return (strcasestr(line, "unsupported") && strstr(line, "gpu architecture")) ||
           strstr(line, "invalid target ID") || strstr(line, "option 'gpu-architecture'");
}

static int probe(pb_job *job, const char *compiler, const pb_arch *arch)
{
    PB_AUTO(pb_strings) argv = probe_command(compiler, arch);
    PB_AUTO(pb_buffer) output = {0};
    off_t logged = lseek(job->log, 0, SEEK_END);
    job->capture = &output;
    job->discard_changes = true;
    pb_job_try(job, (const char *const *)argv.items);
    job->capture = NULL;
    job->discard_changes = false;
    PB_AUTO(pb_strings) lines = pb_split(pb_buffer_text(&output), "\n");
    PB_EACH (line, lines)
        if (refuses_the_arch(*line))
            return pb_fail("%s cannot build for %s; it says:", compiler, arch->name),
                   pb_hint("| %s\nuse a compiler that knows it, or narrow the component's `arch`",
                           *line);
    return ftruncate(job->log, logged) < 0 ? pb_fail_errno("cannot write %s", job->log_path) : 0;
}

int pb_compiler_probe(const pb_step *step, pb_job *job)
{
    const pb_component_step *self = step->detail;
    for (const toolchain *tools = toolchains; tools < toolchains + PB_COUNT(toolchains); tools++) {
        PB_AUTO_FREE char *compiler = uses(self, tools) ? find_compiler(job, tools) : NULL;
        PB_EACH (arch, self->arch)
            if (compiler && arch->vendor == tools->vendor)
                PB_TRY(probe(job, compiler, arch));
    }
    return 0;
}
