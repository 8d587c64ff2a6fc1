#include "build/component/ccache.h"

#include "build/component/component.h"
#include "build/packages/toolchain.h"
#include "build/secrets.h"
#include "core/progress.h"
#include "sandbox/boundary.h"

static int masquerade(pb_runner *runner, const char *ccache, const char *compilers)
{
    PB_AUTO(pb_strings) names = pb_split(compilers, " ");
    PB_EACH (name, names) {
        PB_AUTO_FREE char *inside = pb_path_join(pb_runner_inside(runner, "compilers"), *name);
        PB_AUTO_FREE char *link = NULL;
        PB_TRY(pb_boundary_clear_path(&runner->sandbox, inside, &link));
        if (pb_runner_has_program(runner, *name) && symlink(ccache, link) < 0)
            return pb_fail_errno("cannot make %s", link);
    }
    return 0;
}

/* Builds derive the toolkit's folder from the compiler's path, which will be our symlink folder. */
static void name_toolkit(pb_runner *runner, const char *variable, const char *compiler)
{
    PB_AUTO_FREE char *path = pb_runner_find_program(runner, compiler);
    PB_AUTO_FREE char *bin = pb_path_parent(path ?: "");
    PB_AUTO_FREE char *home = pb_path_parent(bin);
    if (path)
        pb_runner_default_env(runner, variable, "%s", home);
}

/* ccache does not know the variables from which nvcc and hipcc take flags, and all compilers in an
 * image have the same mtime. So a script identifies the compiler for it. The script covers the
 * base, components and artifacts, since any of them may hold a program that hipcc calls. Of
 * packages it covers only the compilers, because ccache hashes headers itself. */
static int identify_compilers(const pb_step *step, pb_runner *runner)
{
    PB_AUTO(pb_buffer) script = {0};
    PB_AUTO(pb_steps) dependencies = pb_step_dependencies(step);
    PB_EACH (lower, dependencies)
        if (!pb_package_step_of(*lower))
            pb_buffer_printf(&script, "echo %s\n",
                             runner->sandbox.on_host ? (*lower)->key.text : (*lower)->id.text);
    PB_AUTO(pb_hasher) packages = {0};
    PB_TRY(pb_toolchain_describe(&step->below, &runner->sandbox.stack, &packages));
    pb_buffer_printf(&script, "echo %s\n", pb_hasher_finish(&packages).text);
    pb_buffer_printf(&script,
                     "case ${1##*/} in *nvcc* | *hipcc* | *clang*)\n"
                     "env | grep -E '^(NVCC_|HIPCC_|HIP_(CLANG|PATH|PLATFORM)|HCC_|CCC_)' | sort\n"
                     "esac\ncksum <\"$1\"\n");
    pb_runner_default_env(runner, "CCACHE_COMPILERCHECK", "/bin/sh %s %%compiler%%",
                          pb_runner_inside(runner, "identify-compiler"));
    return pb_boundary_put(&runner->sandbox, pb_runner_inside(runner, "identify-compiler"),
                           script.data);
}

static int route_compilers(pb_build_system system, pb_runner *runner, const char *ccache)
{
    for (const char *const *language = PB_ARGV("C", "CXX", "CUDA", "HIP"); *language; language++) {
        PB_AUTO_FREE char *name = pb_format("CMAKE_%s_COMPILER_LAUNCHER", *language);
        pb_runner_default_env(runner, name, "%s", ccache);
    }
    if (system == PB_CMAKE)
        return 0;
    PB_AUTO_FREE char *nvcc =
        pb_format("%s/bin/nvcc", pb_env_get(&runner->env, "CUDA_HOME") ?: "/usr/local/cuda");
    PB_AUTO_FREE char *for_torch =
        pb_env_get(&runner->env, "CUDAARCHS")
            ? pb_runner_find_program(runner, nvcc) ?: pb_runner_find_program(runner, "nvcc")
            : pb_runner_find_program(runner, "hipcc") ?: pb_runner_find_program(runner, "/opt/rocm/bin/hipcc");
    if (for_torch) {
        pb_runner_default_env(runner, "PYTORCH_NVCC", "%s %s", ccache, for_torch);
        pb_runner_default_env(runner, "TORCH_EXTENSION_SKIP_NVCC_GEN_DEPENDENCIES", "1");
    }
    name_toolkit(runner, "CUDA_HOME", "nvcc");
    name_toolkit(runner, "ROCM_HOME", "hipcc");
    PB_TRY(masquerade(
        runner, ccache,
        "cc c++ gcc g++ clang clang++ nvcc hipcc amdclang++ "
        "x86_64-linux-gnu-gcc x86_64-linux-gnu-g++ aarch64-linux-gnu-gcc aarch64-linux-gnu-g++"));
    pb_runner_prepend_path(runner, "PATH", pb_runner_inside(runner, "compilers"));
    return 0;
}

static const pb_component *component_of(const pb_step *step)
{
    return ((const pb_component_step *)step->detail)->component;
}

int pb_ccache_share(const pb_step *step, pb_runner *runner)
{
    if (!component_of(step)->ccache || !pb_runner_has_program(runner, "ccache"))
        return 0;
    PB_AUTO_FREE char *dir = pb_store_ccache_path(&step->build->store, step->name);
    pb_store_touch(&step->build->store, dir);
    PB_TRY(pb_make_directories(dir));
    PB_TRY(pb_sandbox_share(&runner->sandbox, &(pb_share){"ccache", dir}));
    pb_runner_default_env(runner, "CCACHE_DIR", "%s", pb_runner_inside(runner, "ccache"));
    if (runner->sandbox.on_host)
        pb_runner_default_env(runner, "CCACHE_BASEDIR", "%s", pb_runner_inside(runner, "build"));
    /* A compressed object could not be searched for secrets. */
    if (runner->secrets.count)
        pb_env_set(&runner->env, "CCACHE_NOCOMPRESS", "1");
    return identify_compilers(step, runner);
}

void pb_ccache_purge_secrets(const pb_step *step, pb_runner *runner)
{
    PB_AUTO_FREE char *dir = pb_store_ccache_path(&step->build->store, step->name);
    if (!pb_is_directory(dir) || !pb_secrets_are_in(runner, dir))
        return;
    pb_warn("its ccache holds a secret, and is emptied");
    if (pb_tree_remove(dir) < 0)
        pb_warn("%s", pb_error_message());
    pb_error_clear();
}

int pb_ccache_route(const pb_step *step, pb_runner *runner)
{
    const pb_component *component = component_of(step);
    PB_AUTO_FREE char *ccache = component->ccache ? pb_runner_find_program(runner, "ccache") : NULL;
    if (!ccache)
        return component->ccache > 0
                   ? pb_fail("`ccache: true` needs ccache; add it under build_packages")
                   : 0;
    PB_TRY(pb_ccache_share(step, runner));
    return route_compilers(component->system, runner, ccache);
}
