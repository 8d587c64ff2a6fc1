#include "build/component/build_system.h"

#include "build/component/workspace.h"
#include "build/environment.h"
#include "sandbox/boundary.h"

#include <fnmatch.h>

typedef struct {
    const pb_step *step;
    pb_job *job;
    const pb_strings *options;
    const char *prefix, *objects, *jobs;
} invocation;

static int run(const invocation *self, const char *what, const char *const *argv,
               const pb_strings *more)
{
    if (!strchr(*argv, '/') && !pb_job_has_program(self->job, *argv))
        return pb_fail("the build needs %s; %s", *argv,
                       self->job->sandbox.on_host ? "install it, or load its module"
                                                  : "add its package under build_packages");
    PB_AUTO(pb_strings) words = {0};
    pb_strings_extend(&words, argv);
    pb_strings_extend(&words, more ? (const char *const *)more->items : NULL);
    return pb_job_run(self->job, what, (const char *const *)words.items);
}

static bool source_has(const invocation *self, const char *name)
{
    PB_AUTO_FREE char *path = pb_path_join(self->job->dir, name);
    return pb_boundary_has(&self->job->sandbox, path);
}

/* `fd` may be -1. */
static pb_strings names_like(int fd, const char *pattern)
{
    PB_AUTO(pb_strings) all = {0};
    pb_strings names = {0};
    if (fd >= 0 && pb_directory_list(fd, "a folder", &all) < 0)
        pb_error_clear();
    PB_EACH (name, all)
        if (fnmatch(pattern, *name, FNM_EXTMATCH) == 0)
            pb_strings_add(&names, *name);
    return names;
}

static int configure_cmake(const invocation *self)
{
    static const char *const arch_settings[][2] = {
        {"CMAKE_CUDA_ARCHITECTURES", "CUDAARCHS"},
        {"CMAKE_HIP_ARCHITECTURES", "CMAKE_HIP_ARCHITECTURES"},
        {"GPU_TARGETS", "GPU_TARGETS"},
        {"AMDGPU_TARGETS", "AMDGPU_TARGETS"}};
    if (pb_job_has_program(self->job, "ninja"))
        pb_job_default(self->job, "CMAKE_GENERATOR", "Ninja");
    PB_AUTO(pb_strings) settings = {0};
    pb_strings_addf(&settings, "-DCMAKE_INSTALL_PREFIX=%s", self->prefix);
    for (size_t i = 0; i < PB_COUNT(arch_settings); i++) {
        const char *list = pb_env_get(&self->job->env, arch_settings[i][1]);
        if (list)
            pb_strings_addf(&settings, "-D%s=%s", arch_settings[i][0], list);
    }
    pb_strings_extend(&settings, (const char *const *)self->options->items);
    return run(self, "cmake",
               PB_ARGV("cmake", "-S", ".", "-B", self->objects, "--no-warn-unused-cli",
                       "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_INSTALL_LIBDIR:PATH=lib"),
               &settings);
}

static int compile_cmake(const invocation *self)
{
    return run(self, "the build",
               PB_ARGV("cmake", "--build", self->objects, "--parallel", self->jobs), NULL);
}

static int install_cmake(const invocation *self)
{
    return run(self, "cmake --install", PB_ARGV("cmake", "--install", self->objects), NULL);
}

/* Makefiles spell the prefix in either case. */
static int run_make(const invocation *self, const char *what, const char *first)
{
    PB_AUTO_FREE char *upper = pb_format("PREFIX=%s", self->prefix);
    PB_AUTO_FREE char *lower = pb_format("prefix=%s", self->prefix);
    return run(self, what, PB_ARGV("make", first, upper, lower), self->options);
}

static int compile_make(const invocation *self)
{
    PB_AUTO_FREE char *jobs = pb_format("-j%s", self->jobs);
    return run_make(self, "the build", jobs);
}

static int install_make(const invocation *self)
{
    return run_make(self, "make install", "install");
}

static int configure_autotools(const invocation *self)
{
    if (!source_has(self, "configure"))
        PB_TRY(run(self, "autoreconf", PB_ARGV("autoreconf", "--force", "--install"), NULL));
    PB_AUTO_FREE char *prefix = pb_format("--prefix=%s", self->prefix);
    return run(self, "configure", PB_ARGV("./configure", prefix), self->options);
}

static int compile_autotools(const invocation *self)
{
    return run(self, "the build", PB_ARGV("make", "-j", self->jobs), NULL);
}

static int install_autotools(const invocation *self)
{
    return run(self, "make install", PB_ARGV("make", "install"), NULL);
}

/* setuptools takes a library for finished by its time alone, so only the objects may stay. */
static int remove_linked_files(const invocation *self)
{
    PB_AUTO_FREE char *path = pb_path_join(self->job->dir, "build");
    PB_AUTO_CLOSE int build = pb_boundary_open(&self->job->sandbox, path);
    PB_AUTO(pb_strings) names = names_like(build, "@(lib|bdist).*");
    PB_EACH (name, names)
        PB_TRY(pb_tree_remove_at(build, *name));
    return 0;
}

/* meson-python removes its objects and its log after a failure, unless it is given their folder.
 * pip passes such settings on since 22.1. */
static bool takes_meson_folder(const invocation *self)
{
    PB_EACH (option, *self->options)
        if (strstr(*option, "builddir=") || strstr(*option, "build-dir="))
            return false;
    PB_AUTO_FREE char *path = pb_path_join(self->job->dir, "pyproject.toml");
    PB_AUTO(pb_buffer) text = {0};
    pb_boundary_read(&self->job->sandbox, path, 1 << 20, &text);
    const char *probe = "import pip, sys; "
                        "sys.exit([int(n) for n in pip.__version__.split('.')[:2]] < [22, 1])";
    return (strstr(pb_buffer_text(&text), "\"mesonpy\"") ||
            strstr(pb_buffer_text(&text), "'mesonpy'")) &&
           pb_job_try(self->job, PB_ARGV("python3", "-c", probe)) == 0;
}

/* Without PEP 517, pip would remove the objects after a failure. */
static int compile_python(const invocation *self)
{
    PB_TRY(remove_linked_files(self));
    pb_job_default(self->job, "SKBUILD_BUILD_DIR", "%s/cmake", self->objects);
    const char *folder = takes_meson_folder(self) ? "--config-settings=builddir=.mesonpy" : NULL;
    if (run(self, "the wheel's build",
            PB_ARGV("python3", "-m", "pip", "wheel", "--verbose", "--no-deps",
                    "--no-build-isolation", "--use-pep517", "--no-cache-dir", "--wheel-dir",
                    self->objects, ".", folder),
            self->options) == 0)
        return 0;
    if (strstr(pb_error_message(), "No module named") ||
        strstr(pb_error_message(), "Cannot import") || strstr(pb_error_message(), "bdist_wheel'"))
        return pb_hint(
            "the build is not isolated, so pip, wheel and all that it imports must be installed");
    return -1;
}

/* The wheel is asked for by name, or pip would record our folder as its origin. */
static int install_python(const invocation *self)
{
    PB_AUTO_CLOSE int dir = pb_boundary_open_below(&self->job->sandbox, self->objects);
    PB_AUTO(pb_strings) wheels = names_like(dir, "*-*-*.whl");
    if (wheels.count != 1)
        return pb_fail("the build gave %zu wheels, and not one", wheels.count);
    PB_AUTO(pb_strings) parts = pb_split(wheels.items[0], "-");
    PB_AUTO_FREE char *requirement =
        pb_format("%s==%s", parts.items[0], parts.items[parts.count > 1]);
    return run(self, "pip install",
               PB_ARGV("python3", "-m", "pip", "install", "--no-deps", "--force-reinstall",
                       "--no-index", "--no-cache-dir", "--find-links", self->objects, requirement),
               NULL);
}

typedef int phase(const invocation *self);

static const struct system {
    const char *name, *files;
    const char *setting; /* what comes before NAME=VALUE in an option */
    phase *configure, *compile, *install;
} systems[] = {
    [PB_PYTHON] = {"python", "pyproject.toml setup.py", "--config-settings=", NULL, compile_python,
                   install_python},
    [PB_CMAKE] = {"cmake", "CMakeLists.txt", "-D", configure_cmake, compile_cmake, install_cmake},
    [PB_MAKE] = {"make", "Makefile makefile GNUmakefile", "", NULL, compile_make, install_make},
    [PB_AUTOTOOLS] = {"autotools", "configure configure.ac configure.in", "", configure_autotools,
                      compile_autotools, install_autotools},
};

const char *pb_build_system_setting(pb_build_system system, const char *name)
{
    return *name == '-' ? "" : systems[system].setting;
}

int pb_build_system_describe(pb_component_step *self, pb_step *step)
{
    const struct system *system = &systems[self->component->system];
    const pb_build_options_text *options = &self->component->options;
    if (!system->name)
        return 0;
    pb_step_input(step, "the build system", "%s", system->name);
    if (options->line.text) {
        PB_AUTO_FREE char *line = NULL;
        PB_TRY(pb_environment_expand(step->build, &self->arch, options->line, &line));
        if (strpbrk(line, "\"'"))
            return pb_fail_at(options->line.at,
                              "no shell reads these quotes; write the options as a list");
        self->options = pb_split(line, " \t\n");
    }
    PB_EACH (setting, options->values) {
        PB_AUTO_FREE char *value = NULL;
        PB_TRY(pb_environment_expand(step->build, &self->arch, setting->value, &value));
        pb_strings_addf(&self->options, "%s%s=%s",
                        pb_build_system_setting(self->component->system, setting->name),
                        setting->name, value);
    }
    return pb_commands_describe(&options->arguments, &self->arch, step, "the list of options",
                                &self->options);
}

static const struct system *system_of(const pb_step *step)
{
    return &systems[((const pb_component_step *)step->detail)->component->system];
}

static invocation invocation_of(const pb_step *step, pb_job *job)
{
    return (invocation){step,
                        job,
                        &((const pb_component_step *)step->detail)->options,
                        step->build->recipe->prefix,
                        pb_workspace_objects(step, job),
                        pb_build_text(step->build, "%s", pb_env_get(&job->env, "JOBS") ?: "1")};
}

int pb_build_system_configure(const pb_step *step, pb_job *job)
{
    const struct system *system = system_of(step);
    invocation self = invocation_of(step, job);
    PB_AUTO(pb_strings) files = pb_split(system->files, " ");
    bool found = self.options->count && system == &systems[PB_MAKE]; /* such as -C or -f */
    PB_EACH (file, files)
        found |= source_has(&self, *file);
    if (!found)
        return pb_fail("build is %s, but the source has no %s; set subdir, or another build",
                       system->name, files.items[0]);
    return system->configure ? system->configure(&self) : 0;
}

int pb_build_system_compile(const pb_step *step, pb_job *job)
{
    invocation self = invocation_of(step, job);
    return system_of(step)->compile(&self);
}

int pb_build_system_install(const pb_step *step, pb_job *job)
{
    invocation self = invocation_of(step, job);
    return system_of(step)->install(&self);
}
