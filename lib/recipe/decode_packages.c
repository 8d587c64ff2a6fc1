#include "recipe/decode.h"

static int decode_package(pb_recipe *recipe, const pb_yaml *node, pb_package *package)
{
    static const pb_key keys[] = {
        {"name", pb_decode_text, offsetof(pb_package, name)},
        {"unless", pb_decode_image_path, offsetof(pb_package, unless)},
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

static int decode_apt(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    pb_packages *packages = field;
    PB_TRY(PB_DECODE_LIST(recipe, node, *packages, decode_package));
    PB_EACH (package, *packages)
        if (*package->name.text != '?' && strpbrk(package->name.text, " ,;"))
            return pb_fail_at(package->name.at, "\"%s\" is not one package; write a list: [a, b]",
                              package->name.text);
    return 0;
}

static int decode_pip(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    pb_packages *packages = field;
    PB_TRY(PB_DECODE_LIST(recipe, node, *packages, decode_package));
    PB_EACH (package, *packages) {
        const char *name = package->name.text;
        if (strchr("<>=!~", *name))
            return pb_fail_at(package->name.at,
                              "\"%s\" names no package; inside [ ], a "
                              "requirement with a comma needs quotes",
                              name);
        if (strstr(name, "git+") || strchr("./", *name))
            return pb_fail_at(package->name.at,
                              "pip cannot pin \"%s\"; make it a component with a source", name);
    }
    return 0;
}

static int decode_key_files(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    return PB_DECODE_LIST(recipe, node, *(pb_texts *)field, pb_decode_host_path);
}

int pb_decode_package_set(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    static const pb_key keys[] = {
        {"apt", decode_apt, offsetof(pb_package_set, apt)},
        {"pip", decode_pip, offsetof(pb_package_set, pip)},
        {"apt_sources", pb_decode_texts, offsetof(pb_package_set, apt_sources)},
        {"apt_keys", decode_key_files, offsetof(pb_package_set, apt_keys)},
        {"pip_index", pb_decode_text, offsetof(pb_package_set, pip_index)},
        {"pip_no_deps", pb_decode_flag, offsetof(pb_package_set, pip_no_deps)},
        {0},
    };
    return pb_decode_map(recipe, node, keys, field);
}
