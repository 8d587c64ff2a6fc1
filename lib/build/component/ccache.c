#include "build/component/ccache.h"

#include "build/component/component.h"
#include "build/packages/toolchain.h"
#include "build/secrets.h"
#include "core/progress.h"
#include "sandbox/boundary.h"

static int masquerade(pb_job *job, const char *ccache, const char *compilers)
{
    PB_AUTO(pb_strings) names = pb_split(compilers, " ");
    PB_EACH (name, names) {
        PB_AUTO_FREE char *inside = pb_path_join(pb_job_inside(job, "compilers"), *name);
        PB_AUTO_FREE char *link = NULL;
        PB_TRY(pb_boundary_vacate(&job->sandbox, inside, &link));
        if (pb_job_has_program(job, *name) && symlink(ccache, link) < 0)
            return pb_fail_errno("cannot make %s", link);
    }
    return 0;
}

/* Builds derive the toolkit's folder from the compiler's path, which will be our symlink folder. */
static void name_toolkit(pb_job *job, const char *variable, const char *compiler)
{
    PB_AUTO_FREE char *path = pb_job_find_program(job, compiler);
    PB_AUTO_FREE char *bin = pb_path_parent(path ?: "");
    PB_AUTO_FREE char *home = pb_path_parent(bin);
    if (path)
        pb_job_default(job, variable, "%s", home);
}

/* ccache does not know the variables from which nvcc and hipcc take flags, and all compilers in an
 * image have the same mtime. So a script identifies the compiler for it. The script covers the
 * base, components and artifacts, since any of them may hold a program that hipcc calls. Of
 * packages it covers only the compilers, because ccache hashes headers itself. */
static int identify_compilers(const pb_step *step, pb_job *job)
{
    PB_AUTO(pb_buffer) script = {0};
    PB_AUTO(pb_steps) dependencies = pb_step_dependencies(step);
    PB_EACH (lower, dependencies)
        if (!pb_package_step_of(*lower))
            pb_buffer_printf(&script, "echo %s\n",
                             job->sandbox.on_host ? (*lower)->key.text : (*lower)->id.text);
    PB_AUTO(pb_hasher) packages = {0};
    PB_TRY(pb_toolchain_describe(&step->below, &job->sandbox.stack, &packages));
    pb_buffer_printf(&script, "echo %s\n", pb_hasher_finish(&packages).text);
    pb_buffer_printf(&script,
                     "case ${1##*/} in *nvcc* | *hipcc* | *clang*)\n"
                     "env | grep -E '^(NVCC_|HIPCC_|HIP_(CLANG|PATH|PLATFORM)|HCC_|CCC_)' | sort\n"
                     "esac\ncksum <\"$1\"\n");
    pb_job_default(job, "CCACHE_COMPILERCHECK", "/bin/sh %s %%compiler%%",
                   pb_job_inside(job, "identify-compiler"));
    return pb_boundary_put(&job->sandbox, pb_job_inside(job, "identify-compiler"), script.data);
}

static int route_compilers(pb_build_system system, pb_job *job, const char *ccache)
{
    for (const char *const *language = PB_ARGV("C", "CXX", "CUDA", "HIP"); *language; language++) {
        PB_AUTO_FREE char *name = pb_format("CMAKE_%s_COMPILER_LAUNCHER", *language);
        pb_job_default(job, name, "%s", ccache);
    }
    if (system == PB_CMAKE)
        return 0;
    PB_AUTO_FREE char *nvcc =
        pb_format("%s/bin/nvcc", pb_env_get(&job->env, "CUDA_HOME") ?: "/usr/local/cuda");
    PB_AUTO_FREE char *for_torch =
        pb_env_get(&job->env, "CUDAARCHS")
            ? pb_job_find_program(job, nvcc) ?: pb_job_find_program(job, "nvcc")
            : pb_job_find_program(job, "hipcc") ?: pb_job_find_program(job, "/opt/rocm/bin/hipcc");
    if (for_torch) {
        pb_job_default(job, "PYTORCH_NVCC", "%s %s", ccache, for_torch);
        pb_job_default(job, "TORCH_EXTENSION_SKIP_NVCC_GEN_DEPENDENCIES", "1");
    }
    name_toolkit(job, "CUDA_HOME", "nvcc");
    name_toolkit(job, "ROCM_HOME", "hipcc");
    PB_TRY(masquerade(
        job, ccache,
        "cc c++ gcc g++ clang clang++ nvcc hipcc amdclang++ "
        "x86_64-linux-gnu-gcc x86_64-linux-gnu-g++ aarch64-linux-gnu-gcc aarch64-linux-gnu-g++"));
    pb_job_prepend(job, "PATH", pb_job_inside(job, "compilers"));
    return 0;
}

static const pb_component *component_of(const pb_step *step)
{
    return ((const pb_component_step *)step->detail)->component;
}

int pb_ccache_share(const pb_step *step, pb_job *job)
{
    if (!component_of(step)->ccache || !pb_job_has_program(job, "ccache"))
        return 0;
    PB_AUTO_FREE char *dir = pb_store_ccache_path(&step->build->store, step->name);
    pb_store_mark_use(&step->build->store, dir);
    PB_TRY(pb_make_directories(dir));
    PB_TRY(pb_sandbox_share(&job->sandbox, &(pb_share){"ccache", dir}));
    pb_job_default(job, "CCACHE_DIR", "%s", pb_job_inside(job, "ccache"));
    if (job->sandbox.on_host)
        pb_job_default(job, "CCACHE_BASEDIR", "%s", pb_job_inside(job, "build"));
    /* A compressed object could not be searched for secrets. */
    if (job->secrets.count)
        pb_env_set(&job->env, "CCACHE_NOCOMPRESS", "1");
    return identify_compilers(step, job);
}

void pb_ccache_forget_secrets(const pb_step *step, pb_job *job)
{
    PB_AUTO_FREE char *dir = pb_store_ccache_path(&step->build->store, step->name);
    if (!pb_is_directory(dir) || !pb_secrets_are_in(job, dir))
        return;
    pb_warn("its ccache holds a secret, and is emptied");
    if (pb_tree_remove(dir) < 0)
        pb_warn("%s", pb_error_message());
    pb_error_clear();
}

int pb_ccache_route(const pb_step *step, pb_job *job)
{
    const pb_component *component = component_of(step);
    PB_AUTO_FREE char *ccache = component->ccache ? pb_job_find_program(job, "ccache") : NULL;
    if (!ccache)
        return component->ccache > 0
                   ? pb_fail("`ccache: true` needs ccache; add it under build_packages")
                   : 0;
    PB_TRY(pb_ccache_share(step, job));
    return route_compilers(component->system, job, ccache);
}
