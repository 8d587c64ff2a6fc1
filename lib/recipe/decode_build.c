#include "recipe/decode.h"

#include <ctype.h>

int pb_decode_build_system(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    static const char *const names[] = {"", "python", "cmake", "make", "autotools"};
    pb_text text;
    PB_TRY(pb_decode_text(recipe, node, &text));
    for (size_t i = PB_PYTHON; i < PB_COUNT(names); i++)
        if (strcasecmp(text.text, names[i]) == 0) {
            *(pb_build_system *)field = i;
            return 0;
        }
    return pb_fail_at(node->at,
                      "build is python, cmake, make or autotools, not \"%s\"; other "
                      "commands go under run",
                      text.text);
}

int pb_decode_build_options(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    pb_build_options_text *options = field;
    if (node->kind == PB_YAML_MAP)
        return pb_decode_labels(recipe, node, &options->values);
    return node->kind == PB_YAML_LIST ? pb_decode_templates(recipe, node, &options->arguments)
                                      : pb_decode_template(recipe, node, &options->line);
}

int pb_decode_memory(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    pb_text text;
    PB_TRY(pb_decode_text(recipe, node, &text));
    char *unit;
    double amount = strtod(text.text, &unit);
    unit += strspn(unit, " ");
    int shift = toupper((unsigned char)*unit) == 'G'   ? 30
                : toupper((unsigned char)*unit) == 'M' ? 20
                                                       : 0;
    if (!shift || unit[1 + strspn(unit + 1, "iIbB")] || !(amount >= 0.001 && amount < 1e6))
        return pb_fail_at(node->at, "expected a size such as 4G or 500M, but found \"%s\"",
                          text.text);
    *(uint64_t *)field = (uint64_t)(amount * (1 << shift));
    return 0;
}
