#include "init/compose.h"

#include "core/json.h"
#include "source/pypi.h"

/* These belong together: that torch is built for CUDA 13.0. */
static const char *const cuda_toolkit[] = {
    "nvidia-cuda-nvcc==13.0.*", "nvidia-nvvm==13.0.*",         "nvidia-cuda-crt==13.0.*",
    "nvidia-cuda-cccl==13.0.*", "nvidia-cuda-runtime==13.0.*", NULL};
#define TORCH_FOR_TOOLKIT "torch==2.11.*"

char *pb_recipe_quote(const char *text)
{
    if (pb_only(text, PB_ALNUM "._/+=-") && strchr(PB_ALNUM "./", *text) &&
        strcasecmp(text, "null") != 0)
        return pb_copy(text);
    PB_AUTO(pb_buffer) literal = {0};
    for (const char *mark; (mark = strstr(text, "${{")); text = mark + strlen("${{"))
        pb_buffer_printf(&literal, "%.*s${{ '${{' }}", (int)(mark - text), text);
    pb_buffer_printf(&literal, "%s", text);
    PB_AUTO_JSON json_t *value = json_string_nocheck(literal.data);
    return pb_json_compact(value) ?: pb_copy("?");
}

static bool names_torch(const char *requirement)
{
    PB_AUTO_FREE char *name = pb_pypi_normal_name(requirement);
    return pb_equal(name, "torch");
}

bool pb_survey_needs_torch(const pb_survey *survey)
{
    PB_EACH (requirement, survey->python_build)
        if (names_torch(*requirement))
            return true;
    return false;
}

typedef struct {
    pb_strings apt, pip; /* as YAML */
} package_lists;

typedef struct {
    const pb_recipe_plan *plan;
    package_lists shipped, build;
    bool amd, nvidia, python;
} composer;

static void composer_release(composer *self)
{
    pb_strings *lists[] = {&self->shipped.apt, &self->shipped.pip, &self->build.apt,
                           &self->build.pip};
    for (size_t i = 0; i < PB_COUNT(lists); i++)
        pb_strings_release(lists[i]);
}

/* A base that the user chose may have it already, at the path `sign`. */
static void add_package(const composer *self, pb_strings *list, const char *name, const char *sign)
{
    PB_AUTO_FREE char *quoted = pb_recipe_quote(name);
    PB_AUTO_FREE char *entry = self->plan->base && sign
                                   ? pb_format("{name: %s, unless: %s}", quoted, sign)
                                   : pb_copy(quoted);
    if (!pb_strings_has(list, entry))
        pb_strings_add(list, entry);
}

static void add_tools(composer *self, const char *names)
{
    PB_AUTO(pb_strings) list = pb_split(names, " ");
    PB_EACH (name, list) {
        PB_AUTO_FREE char *program = pb_format(
            "/usr/bin/%.*s",
            (int)(strlen(*name) - (pb_ends_with(*name, "-build") ? strlen("-build") : 0)), *name);
        add_package(self, &self->build.apt, *name,
                    pb_equal(*name, "libtool") ? "/usr/bin/libtoolize" : program);
    }
}

static void choose_tools(composer *self)
{
    const pb_survey *survey = self->plan->survey;
    if (survey->has_c || pb_equal(survey->system, "cmake"))
        add_tools(self, "g++ ccache");
    add_tools(self, pb_equal(survey->system, "cmake") ? "cmake ninja-build"
                    : !self->python                   ? "make"
                    : survey->has_c                   ? "ninja-build"
                                                      : "");
    if (pb_equal(survey->system, "autotools") && !survey->has_configure)
        add_tools(self, "autoconf automake libtool");
    if (survey->uses_pkg_config)
        add_tools(self, "pkg-config");
    PB_EACH (library, survey->libraries)
        add_package(self, &self->shipped.apt, *library, NULL);
    if (self->amd) {
        add_package(self, &self->shipped.apt, "?name(^libamdhip64-[0-9]+$)?version(.)",
                    "/opt/rocm");
        add_package(self, &self->build.apt, "hipcc", "/opt/rocm");
        add_package(self, &self->build.apt, "libamdhip64-dev", "/opt/rocm");
    }
    if (self->nvidia && !self->python)
        add_package(self, &self->build.apt, "python3-pip", "/usr/local/cuda");
    for (const char *const *wheel = cuda_toolkit; self->nvidia && *wheel; wheel++)
        add_package(self, &self->build.pip, *wheel, "/usr/local/cuda");
}

static void choose_python_packages(composer *self)
{
    const pb_survey *survey = self->plan->survey;
    add_package(self, &self->shipped.apt, "python3-pip", "/usr/bin/pip3");
    if (survey->has_c)
        add_package(self, &self->build.apt, "python3-dev", "/usr/bin/python3-config");
    /* An extension must ship with the torch that it was built against. */
    if (pb_survey_needs_torch(survey))
        add_package(self, &self->shipped.pip,
                    self->nvidia && !self->plan->base ? TORCH_FOR_TOOLKIT : "torch", NULL);
    PB_EACH (requirement, survey->python_run)
        add_package(self, &self->shipped.pip, *requirement, NULL);
    PB_EACH (requirement, survey->python_build)
        if (!names_torch(*requirement))
            add_package(self, &self->build.pip, *requirement, NULL);
}

static void write_packages(pb_buffer *text, const char *key, const package_lists *lists)
{
    if (lists->apt.count || lists->pip.count)
        pb_buffer_printf(text, "%s:\n", key);
    PB_EACH (entry, lists->apt)
        pb_buffer_printf(text, "%s    - %s\n", entry == lists->apt.items ? "  apt:\n" : "", *entry);
    PB_EACH (entry, lists->pip)
        pb_buffer_printf(text, "%s    - %s\n", entry == lists->pip.items ? "  pip:\n" : "", *entry);
}

static void write_component(const composer *self, pb_buffer *text)
{
    const pb_recipe_plan *plan = self->plan;
    const pb_survey *survey = plan->survey;
    pb_buffer_printf(text, "components:\n  %s:\n    source: %s\n", plan->name, plan->source);
    PB_AUTO_FREE char *subdir = pb_recipe_quote(survey->subdir ?: "");
    if (survey->subdir)
        pb_buffer_printf(text, "    subdir: %s\n", subdir);
    if (!survey->installs && pb_equal(survey->system, "make"))
        pb_buffer_printf(text,
                         "    # It has no install rule, so its tree ships.\n    keep_at: /opt/%s\n "
                         "   run: make -j$JOBS\n",
                         plan->name);
    else
        pb_buffer_printf(text, "    build: %s\n", survey->system);
    if (!survey->installs && pb_equal(survey->system, "cmake"))
        pb_buffer_printf(
            text,
            "    # It has no install rule, so its programs go straight into the prefix.\n    "
            "options:\n"
            "      CMAKE_RUNTIME_OUTPUT_DIRECTORY: ${{ prefix }}/bin\n"
            "      CMAKE_LIBRARY_OUTPUT_DIRECTORY: ${{ prefix }}/lib\n    keep_at: /opt/%s\n",
            plan->name);
    if (survey->links_cudart && self->nvidia && !plan->base && !pb_survey_needs_torch(survey))
        pb_buffer_printf(text, "    post: cp -L $CUDA_HOME/lib64/libcudart.so.* $PREFIX/lib\n");
    if ((survey->has_cuda || survey->has_hip) && (self->amd || self->nvidia))
        pb_buffer_printf(text, "    device_code: required\n");
}

int pb_compose_recipe(const pb_recipe_plan *plan, pb_buffer *text)
{
    const pb_survey *survey = plan->survey;
    PB_AUTO(composer) self = {plan, .python = pb_equal(survey->system, "python")};
    PB_EACH (arch, *plan->arch) {
        self.amd |= arch->vendor == PB_VENDOR_AMD && (survey->has_cuda || survey->has_hip);
        self.nvidia |= arch->vendor == PB_VENDOR_NVIDIA && survey->has_cuda;
    }
    if (self.amd && pb_survey_needs_torch(survey) && !plan->base)
        return pb_fail_usage(
            "PyPI's torch has no ROCm; give --base an image with PyTorch for ROCm");
    choose_tools(&self);
    if (self.python)
        choose_python_packages(&self);
    PB_AUTO_FREE char *base = pb_recipe_quote(plan->base ?: "");
    pb_buffer_printf(text, "recipe: 1\nname: %s\nbase: %s\n", plan->name,
                     plan->base ? base
                     : self.amd ? "debian:forky"
                                : "debian:trixie");
    PB_AUTO(pb_strings) names = {0};
    pb_arch_list_spell(plan->arch, "all", &names);
    PB_AUTO_FREE char *archs = pb_strings_join(&names, ", ");
    if (names.count)
        pb_buffer_printf(text, "gpu:\n  arch: %s\n", archs);
    write_packages(text, "packages", &self.shipped);
    write_packages(text, "build_packages", &self.build);
    write_component(&self, text);
    return 0;
}
