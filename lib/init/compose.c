/* Writes the text of a first recipe. */
#include "init/scaffold.h"

#include "init/pattern.h"
#include "recipe/template_syntax.h"
#include "recipe/yaml_write.h"

#include <ctype.h>

char *pb_recipe_quote(const char *text)
{
    PB_AUTO(pb_buffer) literal = {0};
    pb_template_add_literal(&literal, text);
    return pb_yaml_quote(pb_buffer_text(&literal)) ?: pb_copy("?");
}

char *pb_recipe_name_of(const char *place)
{
    PB_AUTO(pb_strings) parts = pb_split(place, "/:");
    PB_AUTO_FREE char *last = pb_copy(parts.count ? parts.items[parts.count - 1] : "");
    if (pb_ends_with(last, ".git"))
        *strrchr(last, '.') = '\0';
    for (char *c = last; *c; c++)
        *c = strchr(PB_ALNUM "._", *c) ? (char)tolower(*c) : '-';
    const char *name = last + strspn(last, "._-");
    PB_AUTO(pb_strings) reserved = pb_split("base packages build_packages files finish null", " ");
    return pb_format("%.56s%s", name,
                     !*name                            ? "app"
                     : pb_strings_has(&reserved, name) ? "-app"
                                                       : "");
}

static void write_list(pb_buffer *text, const char *key, const pb_strings *entries)
{
    if (entries->count)
        pb_buffer_printf(text, "  %s:\n", key);
    PB_EACH (entry, *entries)
        pb_buffer_printf(text, "    - %s\n", *entry);
}

static void write_packages(pb_buffer *text, const char *key, const pb_package_lists *lists)
{
    if (lists->apt.count || lists->pip.count)
        pb_buffer_printf(text, "%s:\n", key);
    write_list(text, "apt", &lists->apt);
    write_list(text, "pip", &lists->pip);
    write_list(text, "pip_requirements", &lists->pip_requirements);
}

static void write_variables(pb_buffer *text, json_t *variables)
{
    for (void *at = json_object_iter(variables); at; at = json_object_iter_next(variables, at)) {
        PB_AUTO_FREE char *value = pb_recipe_quote(json_string_value(json_object_iter_value(at)));
        pb_buffer_printf(text, "      %s: %s\n", json_object_iter_key(at), value);
    }
}

static void write_python_settings(const pb_subproject *subproject, bool for_gpus, pb_buffer *text)
{
    json_t *env = json_object_get(subproject->python, "env");
    json_t *gpu_env = for_gpus ? json_object_get(subproject->python, "gpu_env") : NULL;
    if (json_object_size(env) || json_object_size(gpu_env))
        pb_buffer_printf(text, "    env:\n");
    write_variables(text, env);
    write_variables(text, gpu_env);
    if (for_gpus && pb_subproject_flag(subproject, "asks_for_gpu"))
        pb_buffer_printf(
            text,
            "    # setup.py looks for a GPU before it compiles the kernels, and a build has none.\n"
            "    pre: sed -i 's/torch\\.cuda\\.is_available()/True/g' setup.py\n");
    if (pb_subproject_flag(subproject, "uses_network"))
        pb_buffer_printf(text, "    network: true\n");
    if (pb_subproject_flag(subproject, "uses_torch"))
        pb_buffer_printf(text, "    memory_per_job: 4G\n");
}

static void write_cmake_options(const pb_scaffold *scaffold, const pb_subproject *subproject,
                                pb_buffer *text)
{
    PB_AUTO(pb_strings) options = {0};
    pb_strings_extend(&options, (const char *const *)subproject->options.items);
    PB_EACH (option, subproject->gpu_options)
        if (pb_scaffold_builds_for(scaffold, subproject,
                                   pb_mentions(*option, "cuda=") ? PB_VENDOR_NVIDIA
                                                                 : PB_VENDOR_AMD))
            pb_strings_add(&options, *option);
    if (options.count || !subproject->installs)
        pb_buffer_printf(text, "    options:\n");
    PB_EACH (option, options)
        pb_buffer_printf(text, "      %.*s: \"%s\"\n", (int)strcspn(*option, "="), *option,
                         strchr(*option, '=') + 1);
    if (!subproject->installs)
        pb_buffer_printf(
            text, "      # It has no install rule, so its programs go straight into the prefix.\n"
                  "      CMAKE_RUNTIME_OUTPUT_DIRECTORY: ${{ prefix }}/bin\n"
                  "      CMAKE_LIBRARY_OUTPUT_DIRECTORY: ${{ prefix }}/lib\n");
}

static void write_build(const pb_scaffold *scaffold, const pb_subproject *subproject,
                        const char *name, pb_buffer *text)
{
    bool is_cmake = pb_subproject_is(subproject, "cmake");
    if (pb_subproject_is(subproject, "none"))
        pb_buffer_printf(text, "    # It is no package, so its tree ships.\n    keep_at: /opt/%s\n",
                         name);
    else if (pb_subproject_is(subproject, "meson"))
        pb_buffer_printf(
            text,
            "    run:\n"
            "      - meson setup --buildtype release --prefix $PREFIX --libdir lib /tmp/objects\n"
            "      - meson compile -C /tmp/objects -j $JOBS\n"
            "      - meson install -C /tmp/objects\n");
    else if (!subproject->installs && pb_subproject_is(subproject, "make"))
        pb_buffer_printf(text,
                         "    # It has no install rule, so its tree ships.\n"
                         "    keep_at: /opt/%s\n    run: make -j$JOBS\n",
                         name);
    else
        pb_buffer_printf(text, "    build: %s\n", subproject->system);
    if (is_cmake)
        write_cmake_options(scaffold, subproject, text);
    if (is_cmake && !subproject->installs)
        pb_buffer_printf(text, "    keep_at: /opt/%s\n", name);
}

/* The subproject at the top, or the only one, gets the recipe's name. */
static char *component_name(const pb_scaffold *scaffold, const pb_subproject *subproject)
{
    if (!*subproject->subdir || scaffold->project->subprojects.count == 1)
        return pb_copy(scaffold->name);
    PB_AUTO_FREE char *name = pb_recipe_name_of(subproject->subdir);
    return pb_format("%s%s", name, pb_equal(name, scaffold->name) ? "-extension" : "");
}

static void write_component(const pb_scaffold *scaffold, const pb_subproject *subproject,
                            pb_buffer *text)
{
    PB_AUTO_FREE char *name = component_name(scaffold, subproject);
    PB_AUTO_FREE char *subdir = pb_recipe_quote(subproject->subdir);
    bool nvidia = pb_scaffold_builds_for(scaffold, subproject, PB_VENDOR_NVIDIA);
    bool for_gpus = nvidia || pb_scaffold_builds_for(scaffold, subproject, PB_VENDOR_AMD);
    pb_buffer_printf(text, "  %s:\n    source: {%s}\n", name, scaffold->source);
    if (*subproject->subdir)
        pb_buffer_printf(text, "    subdir: %s\n", subdir);
    /* Bindings build on the library that the top installs. */
    const pb_subproject *top = scaffold->project->subprojects.items;
    if (subproject != top && !*top->subdir && !top->python)
        pb_buffer_printf(text, "    needs: [%s]\n", scaffold->name);
    write_build(scaffold, subproject, name, text);
    write_python_settings(subproject, for_gpus, text);
    if (subproject->links_cudart && nvidia && !scaffold->base &&
        !pb_subproject_flag(subproject, "uses_torch"))
        pb_buffer_printf(text, "    post: cp -L $CUDA_HOME/lib64/libcudart.so.* $PREFIX/lib\n");
    if (for_gpus && subproject->has_kernels)
        pb_buffer_printf(text, "    device_code: required\n");
}

void pb_compose_recipe(const pb_scaffold *scaffold, pb_buffer *text)
{
    PB_EACH (note, scaffold->project->notes)
        pb_buffer_printf(text, "# To check: %s\n", *note);
    PB_AUTO_FREE char *base =
        scaffold->base ? pb_recipe_quote(scaffold->base) : pb_format("debian:%s", scaffold->suite);
    pb_buffer_printf(text, "recipe: 1\nname: %s\nbase: %s\n", scaffold->name, base);
    PB_AUTO(pb_strings) names = {0};
    pb_arch_list_spell(scaffold->arch, "all", &names);
    PB_AUTO_FREE char *archs = pb_strings_join(&names, ", ");
    if (names.count)
        pb_buffer_printf(text, "gpu:\n  arch: %s\n", archs);
    write_packages(text, "packages", &scaffold->shipped);
    write_packages(text, "build_packages", &scaffold->build);
    pb_buffer_printf(text, "components:\n");
    PB_EACH (subproject, scaffold->project->subprojects)
        write_component(scaffold, subproject, text);
    if (pb_subproject_is(scaffold->project->subprojects.items, "none"))
        pb_buffer_printf(text, "workdir: /opt/%s\n", scaffold->name);
}
