#include "core/path.h"
#include "recipe/decode.h"
#include "recipe/matrix.h"

static int decode_patch(pb_recipe *recipe, const pb_yaml *node, pb_patch *patch)
{
    static const pb_key keys[] = {
        {"file", pb_decode_host_path, offsetof(pb_patch, file)},
        {"url", pb_decode_text, offsetof(pb_patch, url)},
        {"subdir", pb_decode_inner_path, offsetof(pb_patch, subdir)},
        {"sha256", pb_decode_sha256, offsetof(pb_patch, sha256)},
        {"strip", pb_decode_count, offsetof(pb_patch, strip)},
        {0},
    };
    patch->strip = -1;
    PB_TRY(node->kind == PB_YAML_MAP ? pb_decode_map(recipe, node, keys, patch)
                                     : pb_decode_host_path(recipe, node, &patch->file));
    if (!patch->file.text == !patch->url.text)
        return pb_fail_at(node->at, "a patch needs the key \"file\" or \"url\", and not both");
    return 0;
}

static int decode_patches(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    return PB_DECODE_LIST(recipe, node, ((pb_component *)field)->patches, decode_patch);
}

static int find_action(const char *name)
{
    static const char *const actions[] = {"set", "prepend", "append"};
    for (size_t i = 0; i < PB_COUNT(actions); i++)
        if (pb_equal(name, actions[i]))
            return (int)i;
    return -1;
}

static int add_export(pb_recipe *recipe, pb_settings *exports, const pb_yaml *name,
                      pb_setting_action action, const pb_yaml *value)
{
    pb_setting setting = {name->text, .action = action};
    PB_TRY(pb_check_variable_name(name));
    PB_TRY(pb_decode_template(recipe, value, &setting.value));
    PB_PUSH(*exports, setting);
    return 0;
}

static int decode_owner(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    pb_text text;
    PB_TRY(pb_decode_text(recipe, node, &text));
    ((pb_owner *)field)->keeps = pb_equal(text.text, "keep");
    return pb_equal(text.text, "keep") ? 0 : pb_decode_owner(recipe, node, field);
}

/* Takes {prepend: {PATH: x}}, {PATH: {prepend: x}} and {NAME: value}. */
static int decode_exports(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    pb_settings *exports = field;
    pb_pool_own_field(recipe->pool, &exports->items);
    PB_TRY(pb_decode_expect(node, PB_YAML_MAP));
    PB_EACH (outer, node->members) {
        int outer_action = find_action(outer->key->text);
        if (outer_action < 0 && outer->value->kind != PB_YAML_MAP) {
            PB_TRY(add_export(recipe, exports, outer->key, PB_SET, outer->value));
            continue;
        }
        PB_TRY(pb_decode_expect(outer->value, PB_YAML_MAP));
        PB_EACH (inner, outer->value->members) {
            int action = outer_action >= 0 ? outer_action : find_action(inner->key->text);
            if (action < 0)
                return pb_fail_at(outer->key->at,
                                  "neither \"%s\" nor \"%s\" is one of set, "
                                  "prepend and append",
                                  outer->key->text, inner->key->text);
            PB_TRY(add_export(recipe, exports, outer_action >= 0 ? inner->key : outer->key, action,
                              inner->value));
        }
    }
    return 0;
}

static int decode_removal(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    static const pb_key keys[] = {
        {"apt", pb_decode_words, offsetof(struct pb_removal, apt)},
        {"pip", pb_decode_words, offsetof(struct pb_removal, pip)},
        {0},
    };
    return pb_decode_map(recipe, node, keys, field);
}

static int decode_secrets(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    PB_TRY(pb_decode_words(recipe, node, field));
    PB_EACH (id, *(pb_texts *)field)
        if (!pb_only(id->text, PB_ALNUM "._-") || *id->text == '.')
            return pb_fail_at(id->at, "a secret's id has letters, digits, \".\", \"_\" and \"-\"");
    return 0;
}

/* One value, or a map that has one for each platform that needs it. */
static int decode_by_platform(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    if (node->kind != PB_YAML_MAP)
        return pb_decode_text(recipe, node, field);
    PB_EACH (member, node->members) {
        const pb_platform *platform;
        pb_text value;
        if (pb_platform_parse(member->key->text, &platform) < 0)
            return pb_error_locate(member->key->at);
        PB_TRY(
            pb_decode_text(recipe, member->value, platform == recipe->platform ? field : &value));
    }
    return 0;
}

static int decode_resources(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    static const pb_key keys[] = {
        {"cores", pb_decode_count, offsetof(pb_resources, cores)},
        {"memory", pb_decode_memory, offsetof(pb_resources, memory)},
        {"time", pb_decode_text, offsetof(pb_resources, time)},
        {"partition", decode_by_platform, offsetof(pb_resources, partition)},
        {"constraint", decode_by_platform, offsetof(pb_resources, constraint)},
        {"gpus", pb_decode_text, offsetof(pb_resources, gpus)},
        {0},
    };
    PB_TRY(pb_decode_map(recipe, node, keys, field));
    pb_text time = ((pb_resources *)field)->time;
    return time.text && !pb_only(time.text, PB_DIGITS ":-")
               ? pb_fail_at(time.at, "a time is in Slurm's format: minutes, H:MM:SS or D-HH:MM")
               : 0;
}

static int decode_kept_caches(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    PB_TRY(pb_decode_words(recipe, node, field));
    PB_EACH (name, *(pb_texts *)field) {
        const char *relative =
            pb_after(name->text, "/root/.cache/") ?: pb_after(name->text, "~/.cache/") ?: name->text;
        name->text = pb_pool_own(recipe->pool, pb_path_inside(relative));
        if (*relative == '/' || !name->text || !*name->text || strcasecmp(relative, "true") == 0)
            return pb_fail_at(name->at, "keep_cache takes names in /root/.cache, such as "
                                        "huggingface, or \"*\" for all");
    }
    return 0;
}

static const pb_key component_keys[] = {
    {"source", pb_decode_sources},
    {"patches", decode_patches},
    {"needs", pb_decode_words, offsetof(pb_component, need_names)},
    {"after", pb_decode_words, offsetof(pb_component, after_names)},
    {"ship", pb_decode_flag, offsetof(pb_component, ships)},
    {"artifacts", pb_decode_artifacts, offsetof(pb_component, artifacts)},
    {"uses", pb_decode_uses, offsetof(pb_component, uses)},
    {"arch", pb_decode_words, offsetof(pb_component, arch)},
    {"pre", pb_decode_templates, offsetof(pb_component, pre)},
    {"run", pb_decode_templates, offsetof(pb_component, run)},
    {"post", pb_decode_templates, offsetof(pb_component, post)},
    {"shell", pb_decode_shell, offsetof(pb_component, shell)},
    {"env", pb_decode_env, offsetof(pb_component, env)},
    {"exports", decode_exports, offsetof(pb_component, exports)},
    {"subdir", pb_decode_inner_path, offsetof(pb_component, subdir)},
    {"keep_at", pb_decode_image_path, offsetof(pb_component, keep_at)},
    {"keep_cache", decode_kept_caches, offsetof(pb_component, keep_cache)},
    {"packages", pb_decode_package_set, offsetof(pb_component, packages)},
    {"build_packages", pb_decode_package_set, offsetof(pb_component, build_packages)},
    {"remove", decode_removal, offsetof(pb_component, remove)},
    {"owner", decode_owner, offsetof(pb_component, owner)},
    {"network", pb_decode_flag, offsetof(pb_component, network)},
    {"build", pb_decode_build_system, offsetof(pb_component, system)},
    {"options", pb_decode_build_options, offsetof(pb_component, options)},
    {"memory_per_job", pb_decode_memory, offsetof(pb_component, memory_per_job)},
    {"ccache", pb_decode_choice, offsetof(pb_component, ccache)},
    {"python", pb_decode_flag, offsetof(pb_component, sees_pip)},
    {"resume", pb_decode_flag, offsetof(pb_component, resume)},
    {"rebuild", pb_decode_flag, offsetof(pb_component, rebuild)},
    {"device_code", pb_decode_device_code, offsetof(pb_component, device_code)},
    {"optional_libraries", pb_decode_words, offsetof(pb_component, optional_libraries)},
    {"check", pb_decode_templates, offsetof(pb_component, check)},
    {"test", pb_decode_test, offsetof(pb_component, test)},
    {"secrets", decode_secrets, offsetof(pb_component, secrets)},
    {"resources", decode_resources, offsetof(pb_component, resources)},
    {"when", pb_decode_when, offsetof(pb_component, left_out)},
    {0},
};

static int check_build(const pb_component *component)
{
    pb_text name = component->name;
    const pb_build_options_text *options = &component->options;
    if (component->system && component->run.count)
        return pb_fail_at(component->run.items[0].at,
                          "%s has both build and run; put commands "
                          "around its build under pre and post",
                          name.text);
    if (component->system && !component->sources.count && !component->pre.count)
        return pb_fail_at(name.at, "%s has a build, but no source", name.text);
    if (!component->system &&
        (options->arguments.count || options->line.text || options->values.count))
        return pb_fail_at(name.at, "%s has options, but no build to give them to", name.text);
    if (component->resume && component->keep_at.text)
        return pb_fail_at(component->keep_at.at,
                          "a tree that ships cannot resume; leave out resume or keep_at");
    return 0;
}

static int check_python(const pb_component *component)
{
    const pb_package_set *tools = &component->build_packages;
    const char *need = component->system == PB_PYTHON ? "`build: python`"
                       : tools->pip.count || tools->pip_requirements.count
                           ? "pip under build_packages"
                       : component->remove.pip.count ? "pip under remove"
                                                     : NULL;
    return need && !component->sees_pip
               ? pb_fail_at(component->name.at,
                            "%s has `python: false`, and %s; leave out one of them",
                            component->name.text, need)
               : 0;
}

static int check_shipping(const pb_component *component)
{
    pb_text name = component->name;
    if (!component->ships && component->check.count)
        return pb_fail_at(component->check.items[0].at,
                          "a check runs in the image, and %s has `ship: false`; put it under test",
                          name.text);
    if (!component->ships && component->rebuild)
        return pb_fail_at(name.at,
                          "%s has `ship: false`, so no job can rebuild it; leave out one of them",
                          name.text);
    if (component->uses.count && component->rebuild)
        return pb_fail_at(component->uses.items[0].producer.at,
                          "a rebuild at launch has no artifacts; leave out uses or rebuild");
    return 0;
}

static int check_component(const pb_component *component)
{
    pb_text name = component->name;
    PB_AUTO(pb_strings) reserved = pb_split("base packages build_packages files finish", " ");
    if (!pb_only(name.text, PB_ALNUM "._-") || !strchr(PB_ALNUM, *name.text) ||
        strlen(name.text) > 64)
        return pb_fail_at(name.at, "a component's name is up to 64 letters, digits, \".\", \"_\" "
                                   "and \"-\", and starts with a letter or digit");
    if (pb_strings_has(&reserved, name.text))
        return pb_fail_at(name.at, "\"%s\" names a step of every image; choose another", name.text);
    if (component->patches.count && !component->sources.count)
        return pb_fail_at(name.at, "%s has patches, but no source to apply them to", name.text);
    bool has_work = component->system || component->run.count || component->keep_at.text ||
                    component->remove.apt.count || component->remove.pip.count ||
                    component->artifacts.count;
    bool only_declares = !component->sources.count &&
                         (component->packages.apt.count || component->packages.pip.count ||
                          component->packages.pip_requirements.count || component->exports.count ||
                          component->check.count);
    if (!has_work && !only_declares)
        return pb_fail_at(name.at, "%s builds nothing; give it a build, or its commands under run",
                          name.text);
    return check_build(component) ?: check_python(component) ?: check_shipping(component);
}

int pb_decode_components(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    PB_TRY(pb_decode_expect(node, PB_YAML_MAP));
    pb_pool_own_field(recipe->pool, &recipe->components.items);
    PB_EACH (member, node->members) {
        pb_component *component = PB_POOL_NEW(recipe->pool, pb_component);
        component->name = (pb_text){member->key->text, member->key->at};
        component->ccache = -1;
        component->ships = component->sees_pip = true;
        pb_pool_own_field(recipe->pool, &component->artifacts.items);
        if (member->value->kind != PB_YAML_NULL)
            PB_TRY(pb_decode_map(recipe, member->value, component_keys, component));
        PB_TRY(check_component(component));
        pb_artifacts_complete(component);
        PB_PUSH(recipe->components, component);
    }
    return pb_components_leave_out(recipe);
}
