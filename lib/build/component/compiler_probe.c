#include "build/component/compiler_probe.h"

#include "build/component/component.h"
#include "build/component/workspace.h"
#include "sandbox/boundary.h"

#include <fnmatch.h>

typedef struct {
    pb_vendor vendor;
    const char *program;
    const char *variable; /* names the compiler */
    const char *homes;    /* variables that name a toolkit, then its usual path */
} toolchain;

static const toolchain toolchains[] = {
    {PB_VENDOR_AMD, "hipcc", "HIPCXX", "ROCM_PATH ROCM_HOME /opt/rocm"},
    {PB_VENDOR_NVIDIA, "nvcc", "CUDACXX", "CUDA_HOME CUDA_PATH /usr/local/cuda"},
};

static char *find_compiler(const pb_runner *runner, const toolchain *tools)
{
    PB_AUTO(pb_strings) named = pb_split(pb_env_get(&runner->env, tools->variable) ?: "", " ");
    if (named.count)
        return pb_runner_find_program(runner, named.items[0]);
    PB_AUTO(pb_strings) homes = pb_split(tools->homes, " ");
    char *found = NULL;
    PB_EACH (home, homes) {
        bool usual = **home == '/';
        PB_AUTO_FREE char *path = pb_format("%s/bin/%s", usual ? *home : pb_env_get(&runner->env, *home) ?: "/none", tools->program);
        if (!found && usual)
            found = pb_runner_find_program(runner, tools->program);
        found = found ?: pb_runner_find_program(runner, path);
    }
    return found;
}

static int look_for_gpu_code(const pb_entry *entry, void *context)
{
    bool *found = context;
    *found |= fnmatch("*.@(cu|cuh|hip)", entry->name, FNM_EXTMATCH) == 0;
    if (*found)
        return PB_WALK_SKIP;
    if (!S_ISREG(entry->status.st_mode) ||
        fnmatch("@(*[Mm]akefile*|*.mk|CMakeLists.txt|*.cmake|setup.py|configure.ac)", entry->name,
                FNM_EXTMATCH) != 0)
        return 0;
    PB_AUTO(pb_buffer) text = {0};
    PB_TRY(pb_entry_read(entry, 64 << 20, &text));
    for (const char *const *word = PB_ARGV("nvcc", "cuda", "hipcc", "rocm", " hip", "(hip"); *word;
         word++)
        *found |= strcasestr(text.data, *word) != NULL;
    return 0;
}

static bool shows_gpu_code(const pb_component_step *self, const pb_runner *runner)
{
    bool found = self->component->device_code.required;
    PB_EACH (command, self->script.phases[PB_RUN])
        found |= strstr(*command, "nvcc") || strstr(*command, "hipcc");
    if (!found && pb_boundary_walk(&runner->sandbox, runner->dir, look_for_gpu_code, &found) < 0)
        pb_error_clear();
    return found;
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

/* Any other error is left for the build itself to report. */
static bool refuses_the_arch(const char *line)
{
    return (strcasestr(line, "unsupported") && strstr(line, "gpu architecture")) ||
           strstr(line, "invalid target ID") || strstr(line, "option 'gpu-architecture'");
}

/* Runs a command without changing the log or the root. Returns its exit status. */
static int run_quietly(pb_runner *runner, const char *const *argv, pb_buffer *output)
{
    off_t logged = lseek(runner->log, 0, SEEK_END);
    runner->capture = output;
    runner->discard_changes = true;
    int status = pb_runner_try(runner, argv);
    runner->capture = NULL;
    runner->discard_changes = false;
    return ftruncate(runner->log, logged) < 0 ? -1 : status;
}

static int probe(pb_runner *runner, const char *compiler, const pb_arch *arch, bool *answered)
{
    PB_AUTO(pb_strings) argv = probe_command(compiler, arch);
    PB_AUTO(pb_buffer) output = {0};
    *answered &= run_quietly(runner, (const char *const *)argv.items, &output) == 0;
    PB_AUTO(pb_strings) lines = pb_split(pb_buffer_text(&output), "\n");
    PB_EACH (line, lines)
        if (refuses_the_arch(*line))
            return pb_fail("%s cannot build for %s; it says:", compiler, arch->name),
                   pb_hint("| %s\nuse a compiler that knows it, or narrow the component's `arch`",
                           *line);
    return 0;
}

/* Without these, nvcc writes its process id into objects. An older one refuses the second. */
static void make_nvcc_repeatable(pb_runner *runner, const char *nvcc)
{
    PB_AUTO(pb_buffer) help = {0};
    run_quietly(runner, PB_ARGV(nvcc, "--help"), &help);
    for (const char *const *flag = PB_ARGV("--objdir-as-tempdir", "--frandom-seed"); *flag;
         flag++) {
        const char *old = pb_env_get(&runner->env, "NVCC_APPEND_FLAGS") ?: "";
        PB_AUTO_FREE char *flags =
            pb_format("%s %s%s", old, *flag, strstr(*flag, "seed") ? "=0" : "");
        if (strstr(pb_buffer_text(&help), *flag) && !strstr(old, *flag))
            pb_env_set(&runner->env, "NVCC_APPEND_FLAGS", flags);
    }
}

/* Sets the key under which the probe's result is cached. Returns false if it cannot be cached: a
 * script may have changed the compiler, or the compiler is in the source. */
static bool find_cache_key(const pb_step *step, const pb_runner *runner, const char *compiler,
                           pb_digest *key)
{
    const pb_component *component = ((const pb_component_step *)step->detail)->component;
    PB_AUTO_JSON json_t *question = json_pack("{s:s, s:[]}", "probe", compiler, "of");
    json_t *facts = json_object_get(question, "of");
    PB_AUTO(pb_steps) dependencies = pb_step_dependencies(step);
    PB_EACH (lower, dependencies)
        json_array_append_new(facts, json_string((*lower)->id.text));
    json_array_append_new(facts,
                          pb_json_from_strings(&((const pb_component_step *)step->detail)->env));
    *key = pb_json_digest(question);
    return question && !runner->sandbox.on_host && !component->pre.count &&
           !component->keep_at.text && !pb_path_within(compiler, PB_INSIDE "/" PB_BUILD_FOLDER);
}

static int probe_archs(const pb_step *step, pb_runner *runner, const char *compiler,
                       pb_vendor vendor)
{
    const pb_store *store = &step->build->store;
    pb_digest key;
    bool is_cacheable = find_cache_key(step, runner, compiler, &key);
    PB_AUTO_JSON json_t *passed = is_cacheable ? pb_store_get_record(store, &key) : NULL;
    if (passed)
        return 0;
    PB_EACH (arch, ((const pb_component_step *)step->detail)->arch)
        if (arch->vendor == vendor)
            PB_TRY(probe(runner, compiler, arch, &is_cacheable));
    passed = json_object();
    return is_cacheable ? pb_store_put_record(store, &key, passed) : 0;
}

int pb_compiler_probe(const pb_step *step, pb_runner *runner)
{
    const pb_component_step *self = step->detail;
    const pb_component *component = self->component;
    /* If `pre` shares one shell with `run`, it has not run yet, and may still choose the
     * compiler. */
    bool is_chosen = component->system || component->resume || !component->pre.count;
    for (const toolchain *tools = toolchains; tools < toolchains + PB_COUNT(toolchains); tools++) {
        PB_AUTO_FREE char *compiler = find_compiler(runner, tools);
        if (!compiler || !shows_gpu_code(self, runner))
            continue;
        if (is_chosen)
            PB_TRY(probe_archs(step, runner, compiler, tools->vendor));
        if (tools->vendor == PB_VENDOR_NVIDIA)
            make_nvcc_repeatable(runner, compiler);
    }
    return 0;
}
