#include "build/packages/cuda_wheels.h"

#include "sandbox/boundary.h"
#include "sandbox/stack.h"

#include <glob.h>

/* Returns the folder in the image that holds bin/nvcc, or NULL. */
static char *find_wheels(const pb_strings *stack)
{
    char *found = NULL;
    for (size_t i = stack->count; !found && i--;) {
        PB_AUTO_CLOSE int layer = open(stack->items[i], O_PATH | O_CLOEXEC);
        PB_AUTO_FREE char *root = pb_format("/proc/self/fd/%d", layer);
        PB_AUTO_FREE char *pattern = pb_format(
            "%s/{usr,usr/local,opt/*}/lib/python3*/*-packages/nvidia/cu[0-9]*/bin/nvcc", root);
        glob_t matches = {0};
        if (glob(pattern, GLOB_BRACE, NULL, &matches) == 0 &&
            pb_stack_has(stack, matches.gl_pathv[0] + strlen(root)))
            found = pb_copy_n(matches.gl_pathv[0] + strlen(root),
                              strlen(matches.gl_pathv[0]) - strlen(root) - strlen("/bin/nvcc"));
        globfree(&matches);
    }
    return found;
}

static int add_link(const pb_runner *runner, const char *name, const char *target)
{
    PB_AUTO_FREE char *inside = pb_format(PB_INSIDE "/cuda/%s", name);
    PB_AUTO_FREE char *link = NULL;
    if (pb_boundary_has(&runner->sandbox, inside))
        return 0;
    PB_TRY(pb_boundary_clear_path(&runner->sandbox, inside, &link));
    return symlink(target, link) < 0 ? pb_fail_errno("cannot make %s", link) : 0;
}

/* A wheel can hold no symlink, so libcudart.so.13 comes without libcudart.so. */
static int link_folder(const pb_runner *runner, const char *wheels, const char *from,
                       const char *to)
{
    PB_AUTO_FREE char *folder = pb_path_join(wheels, from);
    PB_AUTO(pb_strings) copies = {0};
    PB_EACH (layer, runner->sandbox.stack) {
        PB_AUTO_FREE char *copy = pb_format("%s%s", *layer, folder);
        if (pb_is_directory(copy))
            pb_strings_add(&copies, copy);
    }
    PB_AUTO(pb_strings) names = {0};
    PB_TRY(pb_stack_list(&copies, &names));
    PB_EACH (name, names) {
        PB_AUTO_FREE char *target = pb_path_join(folder, *name);
        PB_AUTO_FREE char *link = pb_path_join(to, *name);
        PB_TRY(add_link(runner, link, target));
        char *version = strstr(link, ".so.");
        if (version) {
            version[strlen(".so")] = '\0';
            PB_TRY(add_link(runner, link, target));
        }
    }
    return 0;
}

int pb_cuda_wheels_set_up(pb_runner *runner)
{
    if (runner->sandbox.on_host || pb_env_get(&runner->env, "CUDA_HOME") ||
        pb_runner_has_program(runner, "nvcc") ||
        pb_runner_has_program(runner, "/usr/local/cuda/bin/nvcc"))
        return 0;
    PB_AUTO_FREE char *wheels = find_wheels(&runner->sandbox.stack);
    if (!wheels)
        return 0;
    PB_TRY(link_folder(runner, wheels, "bin", "bin"));
    PB_TRY(link_folder(runner, wheels, "lib", "lib64"));
    PB_TRY(add_link(runner, "lib", "lib64"));
    for (const char *const *name = PB_ARGV("include", "nvvm"); *name; name++) {
        PB_AUTO_FREE char *target = pb_path_join(wheels, *name);
        PB_TRY(add_link(runner, *name, target));
    }
    pb_runner_default_env(runner, "CUDA_HOME", "%s", pb_runner_inside(runner, "cuda"));
    pb_runner_prepend_path(runner, "PATH", pb_runner_inside(runner, "cuda/bin"));
    pb_runner_prepend_path(runner, "LIBRARY_PATH", pb_runner_inside(runner, "cuda/lib64"));
    return 0;
}
