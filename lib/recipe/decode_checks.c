#include "recipe/decode.h"

int pb_decode_device_code(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    static const pb_key keys[] = {
        {"required", pb_decode_flag, offsetof(pb_device_code_rules, required)},
        {"allow_ptx", pb_decode_flag, offsetof(pb_device_code_rules, allow_ptx)},
        {"ignore", pb_decode_texts, offsetof(pb_device_code_rules, ignore)},
        {0},
    };
    pb_device_code_rules *rules = field;
    if (node->kind != PB_YAML_SCALAR)
        return pb_decode_map(recipe, node, keys, rules);
    pb_text text;
    PB_TRY(pb_decode_text(recipe, node, &text));
    rules->required = strcasecmp(text.text, "required") == 0;
    if (rules->required || strcasecmp(text.text, "optional") == 0)
        return 0;
    return pb_fail_at(node->at,
                      "device_code is required, optional, or a map with required, ignore "
                      "and allow_ptx; found \"%s\"",
                      text.text);
}

/* Takes one value, or a map of them by arch. */
static int decode_by_arch(pb_recipe *recipe, const pb_yaml *node, pb_arch_values *values,
                          pb_decoder *decode, size_t offset)
{
    bool is_map = node->kind == PB_YAML_MAP;
    PB_POOL_LIST(recipe->pool, *values, is_map ? node->members.count : 1);
    PB_EACH (value, *values) {
        const pb_yaml_member *member = is_map ? &node->members.items[value - values->items] : NULL;
        if (member && strcasecmp(member->key->text, "default") != 0)
            value->arch = (pb_text){member->key->text, member->key->at};
        PB_TRY(decode(recipe, member ? member->value : node, (char *)value + offset));
    }
    return 0;
}

static int decode_budget(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    return decode_by_arch(recipe, node, field, pb_decode_count, offsetof(pb_arch_value, count));
}

static int decode_exclusions(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    return decode_by_arch(recipe, node, field, pb_decode_texts, offsetof(pb_arch_value, patterns));
}

int pb_decode_test(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    static const pb_key keys[] = {
        {"run", pb_decode_templates, offsetof(pb_test, run)},
        {"env", pb_decode_env, offsetof(pb_test, env)},
        {"junit", pb_decode_texts, offsetof(pb_test, junit)},
        {"suites", pb_decode_texts, offsetof(pb_test, suites)},
        {"max_failed", decode_budget, offsetof(pb_test, max_failed)},
        {"exclude", decode_exclusions, offsetof(pb_test, exclude)},
        {"build_tree", pb_decode_flag, offsetof(pb_test, build_tree)},
        {0},
    };
    pb_test *test = field;
    PB_TRY(node->kind == PB_YAML_MAP ? pb_decode_map(recipe, node, keys, test)
                                     : pb_decode_templates(recipe, node, &test->run));
    if (!test->run.count)
        return pb_fail_at(node->at, "a test needs its commands under run");
    if (!test->junit.count && (test->max_failed.count || test->exclude.count || test->suites.count))
        return pb_fail_at(node->at,
                          "without JUnit XML no test can be counted; name its files under junit");
    return 0;
}
