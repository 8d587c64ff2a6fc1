#include "recipe/decode.h"
#include "recipe/matrix.h"

static int decode_unless(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    PB_TRY(pb_decode_text(recipe, node, field));
    const char *module = pb_after(((pb_text *)field)->text, PB_UNLESS_PYTHON);
    if (!module)
        return pb_decode_image_path(recipe, node, field);
    return pb_only(module, PB_ALNUM "_")
               ? 0
               : pb_fail_at(node->at, "expected a top-level module here, as in python:torch");
}

static int decode_package(pb_recipe *recipe, const pb_yaml *node, pb_package *package)
{
    static const pb_key keys[] = {
        {"name", pb_decode_text, offsetof(pb_package, name)},
        {"unless", decode_unless, offsetof(pb_package, unless)},
        {"when", pb_decode_when, offsetof(pb_package, left_out)},
        {0},
    };
    PB_TRY(node->kind == PB_YAML_MAP ? pb_decode_map(recipe, node, keys, package)
                                     : pb_decode_text(recipe, node, &package->name));
    const char *name = package->name.text;
    if (!name || !*name || *name == '-' || strchr(name, '\n'))
        return pb_fail_at(node->at, "expected the name of one package here; options have keys of "
                                    "their own, such as pip_index");
    return 0;
}

static int decode_packages(pb_recipe *recipe, const pb_yaml *node, pb_packages *packages)
{
    PB_TRY(PB_DECODE_LIST(recipe, node, *packages, decode_package));
    size_t kept = 0;
    PB_EACH (package, *packages)
        if (!package->left_out)
            packages->items[kept++] = *package;
    packages->count = kept;
    return 0;
}

static int decode_apt(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    pb_packages *packages = field;
    PB_TRY(decode_packages(recipe, node, packages));
    PB_EACH (package, *packages)
        if (*package->name.text != '?' && strpbrk(package->name.text, " ,;"))
            return pb_fail_at(package->name.at, "\"%s\" is not one package; write a list: [a, b]",
                              package->name.text);
    return 0;
}

static int decode_pip(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    pb_packages *packages = field;
    PB_TRY(decode_packages(recipe, node, packages));
    PB_EACH (package, *packages) {
        const char *name = package->name.text;
        if (strchr("<>=!~", *name))
            return pb_fail_at(package->name.at,
                              "\"%s\" names no package; inside [ ], a "
                              "requirement with a comma needs quotes",
                              name);
        if (strchr("./", *name))
            return pb_fail_at(package->name.at,
                              "pip cannot pin \"%s\"; make a folder a component, and list a wheel "
                              "under pip_requirements",
                              name);
    }
    return 0;
}

static int decode_host_paths(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    return PB_DECODE_LIST(recipe, node, *(pb_texts *)field, pb_decode_host_path);
}

/* An empty entry is left out, so that a variable can make an index optional. */
static int decode_indexes(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    pb_texts *indexes = field;
    PB_TRY(pb_decode_texts(recipe, node, indexes));
    size_t kept = 0;
    PB_EACH (index, *indexes) {
        if (*index->text && !strstr(index->text, "://"))
            return pb_fail_at(index->at, "an index is a URL, such as https://HOST/simple");
        if (*index->text)
            indexes->items[kept++] = *index;
    }
    indexes->count = kept;
    return 0;
}

int pb_decode_pip_check(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    struct pb_pip_check *check = field;
    PB_TRY(pb_decode_words(recipe, node, &check->excused));
    if (node->kind != PB_YAML_SCALAR)
        return 0;
    const char *word = check->excused.count == 1 ? check->excused.items[0].text : "";
    check->warns = pb_equal(word, "warn");
    check->excused.count = 0;
    return check->warns || pb_equal(word, "fail")
               ? 0
               : pb_fail_at(node->at, "pip_check is fail, warn, or a list of packages to excuse, "
                                      "as in [numpy]");
}

int pb_decode_package_set(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    static const pb_key keys[] = {
        {"apt", decode_apt, offsetof(pb_package_set, apt)},
        {"pip", decode_pip, offsetof(pb_package_set, pip)},
        {"apt_sources", pb_decode_texts, offsetof(pb_package_set, apt_sources)},
        {"apt_keys", decode_host_paths, offsetof(pb_package_set, apt_keys)},
        {"apt_suites", pb_decode_words, offsetof(pb_package_set, apt_suites)},
        {"pip_requirements", decode_host_paths, offsetof(pb_package_set, pip_requirements)},
        {"pip_extra_index", decode_indexes, offsetof(pb_package_set, pip_extra_index)},
        {"pip_index", pb_decode_text, offsetof(pb_package_set, pip_index)},
        {"pip_no_deps", pb_decode_flag, offsetof(pb_package_set, pip_no_deps)},
        {0},
    };
    return pb_decode_map(recipe, node, keys, field);
}
