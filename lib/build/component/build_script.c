#include "build/component/build_script.h"

/* The folders are substituted as text, since a variable could override one that a Makefile
 * reads. */
#define PREFIX "@prefix@"
#define OBJECTS "@objects@"
#define JOBS "\"${JOBS-1}\""
#define IF_SET(variable, setting) "\\\n    ${" variable "+\"-D" setting "=$" variable "\"} "

/* setuptools judges a library by its time alone, so only the object files are kept. meson-python
 * deletes its objects and log after a failure unless it is given a build folder, which pip can pass
 * on since 22.1. Without PEP 517, pip would delete the objects too. */
static const char build_wheel[] =
    "rm -rf build/lib.* build/bdist.*\n"
    "case \"$*\" in *builddir=* | *build-dir=*) ;; *)\n"
    "    if grep -qs \"[\\\"']mesonpy[\\\"']\" pyproject.toml && python3 -c \\\n"
    "        \"import pip, sys; "
    "sys.exit([int(n) for n in pip.__version__.split('.')[:2]] < [22, 1])\"\n"
    "    then set -- --config-settings=builddir=.mesonpy \"$@\"; fi\n"
    "esac\n"
    "python3 -m pip wheel --verbose --no-deps --no-build-isolation --use-pep517 --no-cache-dir \\\n"
    "    --wheel-dir " OBJECTS " . \"$@\"";

/* The wheel is installed by name, or pip would store our folder as its origin. */
static const char install_wheel[] =
    "set -- " OBJECTS "/*-*-*.whl\n"
    "[ -e \"$1\" ] || set --\n"
    "[ $# = 1 ] || { echo \"the build gave $# wheels, and not one\" >&2; exit 1; }\n"
    "set -- \"${1##*/}\"\n"
    "set -- \"${1%%-*}\" \"${1#*-}\"\n"
    "python3 -m pip install --no-deps --force-reinstall --no-index --no-cache-dir \\\n"
    "    --find-links " OBJECTS " \"$1==${2%%-*}\"";

/* clang-format off */
static const char configure_cmake[] =
    "cmake -S . -B " OBJECTS " --no-warn-unused-cli -DCMAKE_BUILD_TYPE=Release \\\n"
    "    -DCMAKE_INSTALL_LIBDIR:PATH=lib -DCMAKE_INSTALL_PREFIX=" PREFIX " "
    IF_SET("CUDAARCHS", "CMAKE_CUDA_ARCHITECTURES")
    IF_SET("CMAKE_HIP_ARCHITECTURES", "CMAKE_HIP_ARCHITECTURES")
    IF_SET("GPU_TARGETS", "GPU_TARGETS")
    IF_SET("AMDGPU_TARGETS", "AMDGPU_TARGETS") "\"$@\"";
/* clang-format on */

/* Makefiles spell the prefix in either case. */
#define MAKE_OPTIONS " PREFIX=" PREFIX " prefix=" PREFIX " \"$@\""

static const pb_build_script scripts[] = {
    [PB_PYTHON] = {"python",
                   "pyproject.toml setup.py",
                   "--config-settings=",
                   {"SKBUILD_BUILD_DIR", OBJECTS "/cmake"},
                   {{PB_COMPILE, "the wheel's build", "python3", build_wheel},
                    {PB_INSTALL, "pip install", "python3", install_wheel}}},
    [PB_CMAKE] = {"cmake",
                  "CMakeLists.txt",
                  "-D",
                  {"CMAKE_GENERATOR", "Ninja", "ninja"},
                  {{PB_CONFIGURE, "cmake", "cmake", configure_cmake},
                   {PB_COMPILE, "the build", "cmake", "cmake --build " OBJECTS " --parallel " JOBS},
                   {PB_INSTALL, "cmake --install", "cmake", "cmake --install " OBJECTS}}},
    [PB_MAKE] = {"make",
                 "Makefile makefile GNUmakefile",
                 "",
                 {0},
                 {{PB_COMPILE, "the build", "make", "make -j" JOBS MAKE_OPTIONS},
                  {PB_INSTALL, "make install", "make", "make install" MAKE_OPTIONS}}},
    [PB_AUTOTOOLS] = {"autotools",
                      "configure configure.ac configure.in",
                      "",
                      {0},
                      {{PB_CONFIGURE, "autoreconf", "autoreconf",
                        "[ -e configure ] || autoreconf --force --install"},
                       {PB_CONFIGURE, "configure", NULL, "./configure --prefix=" PREFIX " \"$@\""},
                       {PB_COMPILE, "the build", "make", "make -j " JOBS},
                       {PB_INSTALL, "make install", "make", "make install"}}},
};

const pb_build_script *pb_build_script_of(pb_build_system system)
{
    return &scripts[system];
}

char *pb_build_script_option(pb_build_system system, const char *name, const char *value)
{
    return pb_format("%s%s=%s", *name == '-' ? "" : scripts[system].setting, name, value);
}

char *pb_build_script_substitute(const char *text, pb_build_dirs dirs)
{
    pb_buffer result = {0};
    while (*text) {
        const char *after_prefix = pb_after(text, PREFIX), *after_objects = pb_after(text, OBJECTS);
        if (after_prefix || after_objects)
            pb_buffer_printf(&result, "%s", after_prefix ? dirs.prefix : dirs.objects);
        else
            pb_buffer_add(&result, text, 1);
        text = after_prefix ?: after_objects ?: text + 1;
    }
    return pb_buffer_take(&result);
}

void pb_build_script_write(pb_build_system system, pb_build_dirs words, pb_buffer *script)
{
    const struct pb_build_default *preset = &scripts[system].preset;
    if (preset->variable) {
        PB_AUTO_FREE char *value = pb_build_script_substitute(preset->value, words);
        pb_buffer_printf(script, "[ \"${%s+set}\" ] || ", preset->variable);
        if (preset->tool)
            pb_buffer_printf(script, "! command -v %s >/dev/null || ", preset->tool);
        pb_buffer_printf(script, "export %s=%s\n", preset->variable, value);
    }
    for (const pb_build_command *command = scripts[system].commands; command->text; command++) {
        PB_AUTO_FREE char *text = pb_build_script_substitute(command->text, words);
        pb_buffer_printf(script, "%s || exit\n", text);
    }
}
