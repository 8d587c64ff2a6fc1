/* Chooses a first recipe's base and packages. */
#include "init/scaffold.h"

#include "init/pattern.h"
#include "source/pypi.h"

/* These belong together: that torch is built for that CUDA. */
#define CUDA_SERIES "13.0"
#define TORCH_FOR_CUDA "torch==2.11.*"
#define CUDA_WHEELS                                                                                \
    "nvidia-cuda-nvcc nvidia-nvvm nvidia-cuda-crt nvidia-cuda-cccl nvidia-cuda-runtime"

void pb_scaffold_release(pb_scaffold *scaffold)
{
    pb_package_lists *lists[] = {&scaffold->shipped, &scaffold->build};
    for (size_t i = 0; i < PB_COUNT(lists); i++) {
        pb_strings_release(&lists[i]->apt);
        pb_strings_release(&lists[i]->pip);
        pb_strings_release(&lists[i]->pip_requirements);
    }
    json_decref(scaffold->side_files);
}

bool pb_scaffold_builds_for(const pb_scaffold *scaffold, const pb_subproject *subproject,
                            pb_vendor vendor)
{
    bool is_asked_for = false;
    PB_EACH (arch, *scaffold->arch)
        is_asked_for |= arch->vendor == vendor;
    return is_asked_for &&
           (subproject->has_cuda || (subproject->has_hip && vendor == PB_VENDOR_AMD));
}

/* A base that the user chose may have the package already, so `sign` becomes its `unless`. */
static void add_package(const pb_scaffold *scaffold, pb_strings *list, const char *name,
                        const char *sign)
{
    PB_AUTO_FREE char *quoted = pb_recipe_quote(name);
    PB_AUTO_FREE char *entry = scaffold->base && sign
                                   ? pb_format("{name: %s, unless: \"%s\"}", quoted, sign)
                                   : pb_copy(quoted);
    if (!pb_strings_has(list, entry))
        pb_strings_add(list, entry);
}

static void add_tools(pb_scaffold *scaffold, const pb_strings *names)
{
    static const char *const programs[][2] = {{"ninja-build", "ninja"},
                                              {"libtool", "libtoolize"},
                                              {"python3-dev", "python3-config"},
                                              {"protobuf-compiler", "protoc"}};
    PB_EACH (name, *names) {
        const char *program = pb_is_like(*name, "@(*-dev|*-archive|*-tools|ca-*)") ? NULL : *name;
        for (size_t i = 0; i < PB_COUNT(programs); i++)
            program = pb_equal(*name, programs[i][0]) ? programs[i][1] : program;
        PB_AUTO_FREE char *sign = program ? pb_format("/usr/bin/%s", program) : NULL;
        add_package(scaffold, &scaffold->build.apt, *name, sign);
    }
}

static int add_rocm(pb_scaffold *scaffold, const pb_subproject *subproject)
{
    if (pb_subproject_flag(subproject, "uses_torch") && !scaffold->base)
        return pb_fail_usage(
            "PyPI's torch has no ROCm; give --base an image with PyTorch for ROCm");
    if (!subproject->has_hip && !pb_subproject_flag(subproject, "uses_torch"))
        pb_project_note(scaffold->project, subproject,
                        "its GPU code is CUDA, which may not build for AMD");
    scaffold->suite = "forky";
    add_package(scaffold, &scaffold->shipped.apt, "?name(^libamdhip64-[0-9]+$)?version(.)",
                "/opt/rocm");
    add_package(scaffold, &scaffold->build.apt, "hipcc", "/opt/rocm");
    add_package(scaffold, &scaffold->build.apt, "libamdhip64-dev", "/opt/rocm");
    return 0;
}

/* Returns the CUDA series that the project's torch requirement implies, or NULL if it implies
 * none. */
static const char *demanded_cuda(const pb_scaffold *scaffold)
{
    PB_EACH (subproject, scaffold->project->subprojects)
        if (*(pb_json_text(subproject->python, "cuda") ?: ""))
            return pb_json_text(subproject->python, "cuda");
    return NULL;
}

static void add_cuda(pb_scaffold *scaffold, const pb_subproject *subproject)
{
    bool uses_torch = pb_subproject_flag(subproject, "uses_torch");
    const char *series = uses_torch ? demanded_cuda(scaffold) : NULL;
    if (series && !strchr(series, '.'))
        return pb_project_note(
            scaffold->project, subproject,
            "the torch that it asks for is built for CUDA 12 or older, whose nvcc "
            "is not on PyPI; the base must have that toolkit");
    /* An extension must ship with the torch that it was built against. */
    if (uses_torch && !series)
        add_package(scaffold, &scaffold->shipped.pip, TORCH_FOR_CUDA, "python:torch");
    if (!subproject->python)
        add_package(scaffold, &scaffold->build.apt, "python3-pip", "/usr/local/cuda");
    PB_AUTO(pb_strings) wheels = pb_split(CUDA_WHEELS, " ");
    PB_EACH (wheel, wheels) {
        PB_AUTO_FREE char *requirement = pb_format("%s==%s.*", *wheel, series ?: CUDA_SERIES);
        add_package(scaffold, &scaffold->build.pip, requirement, "/usr/local/cuda");
    }
}

static bool is_built_here(const pb_scaffold *scaffold, const char *name)
{
    bool found = false;
    PB_EACH (subproject, scaffold->project->subprojects)
        found |= pb_equal(pb_json_text(subproject->python, "name"), name);
    return found;
}

static bool has_requirement_for(const pb_strings *entries, const char *name)
{
    bool found = false;
    PB_EACH (entry, *entries) {
        const char *text = pb_after(*entry, "{name: ") ?: *entry;
        PB_AUTO_FREE char *other = pb_pypi_normal_name(text + (*text == '"'));
        found |= pb_equal(other, name) && !strchr(text, ';');
    }
    return found;
}

static void add_requirements(pb_scaffold *scaffold, const pb_subproject *subproject,
                             const char *key)
{
    PB_AUTO(pb_strings) requirements = pb_subproject_list(subproject, key);
    PB_EACH (requirement, requirements) {
        PB_AUTO_FREE char *name = pb_pypi_normal_name(*requirement);
        /* A base's own builds of these are made for its GPUs, and must stay. */
        PB_AUTO_FREE char *sign = pb_is_like(name, "@(torch|torchvision|torchaudio|triton)")
                                      ? pb_format("python:%s", name)
                                      : NULL;
        pb_strings *list =
            sign || pb_equal(key, "run") ? &scaffold->shipped.pip : &scaffold->build.pip;
        bool adds_nothing =
            pb_only(*requirement, PB_ALNUM "._-") && has_requirement_for(list, name);
        if (!adds_nothing && !is_built_here(scaffold, name))
            add_package(scaffold, list, *requirement, sign);
    }
}

static int add_python(pb_scaffold *scaffold, const pb_subproject *subproject)
{
    const char *suite =
        json_string_value(json_array_get(json_object_get(subproject->python, "suites"), 0));
    if (suite && pb_equal(scaffold->suite, "trixie"))
        scaffold->suite = suite;
    add_package(scaffold, &scaffold->shipped.apt, "python3-pip", "python:pip");
    PB_AUTO(pb_strings) tools = pb_subproject_list(subproject, "tools");
    if (pb_subproject_flag(subproject, "uses_git"))
        pb_add_words(&tools, "git");
    add_tools(scaffold, &tools);
    add_requirements(scaffold, subproject, "run");
    add_requirements(scaffold, subproject, "build");
    PB_AUTO(pb_strings) pins = pb_subproject_list(subproject, "pins");
    PB_EACH (pin, pins)
        if (scaffold->base && pb_after(*pin, "torch=="))
            pb_project_note(scaffold->project, NULL,
                            "%s pins torch, which may replace the base's own build",
                            pb_json_text(subproject->python, "lock"));
    return pb_choose_requirement_files(scaffold, subproject);
}

int pb_choose_packages(pb_scaffold *scaffold)
{
    scaffold->suite = "trixie";
    scaffold->side_files = json_object();
    PB_EACH (subproject, scaffold->project->subprojects) {
        bool amd = pb_scaffold_builds_for(scaffold, subproject, PB_VENDOR_AMD);
        bool nvidia = pb_scaffold_builds_for(scaffold, subproject, PB_VENDOR_NVIDIA);
        add_tools(scaffold, &subproject->tools);
        PB_EACH (library, subproject->libraries)
            add_package(scaffold, &scaffold->shipped.apt, *library, NULL);
        if (amd)
            PB_TRY(add_rocm(scaffold, subproject));
        if (nvidia)
            add_cuda(scaffold, subproject);
        if (subproject->python)
            PB_TRY(add_python(scaffold, subproject));
        PB_AUTO(pb_strings)
        notes = pb_subproject_list(subproject, amd || nvidia ? "gpu_notes" : "");
        PB_EACH (note, notes)
            pb_project_note(scaffold->project, subproject, "%s", *note);
        if (!amd && !nvidia && (subproject->has_cuda || subproject->has_hip))
            pb_project_note(scaffold->project, subproject, "its GPU code suits none of the archs");
    }
    return 0;
}
