#include "recipe/matrix.h"

#include "core/path.h"
#include "recipe/decode.h"

enum { VARIANT_LIMIT = 256, NAME_LIMIT = 96 };

typedef struct {
    const char *label, *value;
} choice;

static int find_var(const pb_recipe *recipe, const pb_yaml *key, const char **value)
{
    PB_EACH (var, recipe->vars)
        if (pb_equal(var->name, key->text))
            return *value = var->value.text, 0;
    return pb_fail_at(key->at, "\"%s\" is not declared under vars", key->text);
}

static const char *label_of(pb_pool *pool, const char *value)
{
    PB_AUTO_FREE char *text = pb_copy(value);
    for (char *c = text; *c; c++)
        if (!strchr(PB_ALNUM "._-", *c))
            *c = ' ';
    PB_AUTO(pb_strings) words = pb_split(text, " ");
    return pb_pool_own(pool, pb_strings_join(&words, "_"));
}

/* An axis is a list of values, or a map of them by their names. */
static int read_choice(pb_recipe *recipe, const pb_yaml *axis, size_t index, choice *result)
{
    const pb_yaml_member *member =
        axis->kind == PB_YAML_SCALAR ? &(pb_yaml_member){NULL, axis} : &axis->members.items[index];
    pb_texts texts;
    PB_TRY(pb_decode_texts(recipe, member->value, &texts));
    PB_AUTO(pb_strings) words = {0};
    PB_EACH (text, texts)
        pb_strings_add(&words, text->text);
    result->value = pb_pool_own(recipe->pool, pb_strings_join(&words, ","));
    result->label = label_of(recipe->pool, member->key ? member->key->text : result->value);
    return 0;
}

static void extend(pb_pool *pool, pb_variants *variants, const pb_variant *old, const char *axis,
                   choice one)
{
    pb_variant variant = {
        pb_pool_own(pool, pb_format("%s%s%s", old->name, *old->name ? "-" : "", one.label)),
        .arch = pb_equal(axis, "arch") ? one.value : old->arch};
    PB_EACH (set, old->sets)
        PB_PUSH(variant.sets, *set);
    if (!pb_equal(axis, "arch"))
        PB_PUSH(variant.sets, pb_pool_own(pool, pb_format("%s=%s", axis, one.value)));
    pb_pool_own(pool, variant.sets.items);
    PB_PUSH(*variants, variant);
}

static int multiply(pb_recipe *recipe, const pb_yaml_member *axis, const char *given,
                    pb_variants *variants)
{
    size_t count = axis->value->kind == PB_YAML_SCALAR ? 1 : axis->value->members.count;
    if (!count || count * variants->count > VARIANT_LIMIT)
        return pb_fail_at(axis->key->at, "a matrix has from 1 to %d variants", VARIANT_LIMIT);
    choice *choices = pb_pool_own(recipe->pool, pb_alloc(count * sizeof *choices));
    choice narrowed = {given ? label_of(recipe->pool, given) : NULL, given};
    for (size_t i = 0; i < count; i++) {
        PB_TRY(read_choice(recipe, axis->value, i, &choices[i]));
        if (pb_equal(choices[i].value, given) || pb_equal(choices[i].label, given))
            narrowed = choices[i];
    }
    pb_variants product = {0};
    PB_EACH (old, *variants)
        for (size_t i = 0; i < (given ? 1 : count); i++)
            extend(recipe->pool, &product, old, axis->key->text, given ? narrowed : choices[i]);
    pb_pool_own(recipe->pool, product.items);
    *variants = product;
    return 0;
}

int pb_matrix_expand(pb_recipe *recipe, const pb_yaml *matrix, const pb_strings *sets,
                     const char *arch, pb_variants *variants)
{
    static pb_variant empty = {""};
    *variants = (pb_variants){&empty, 0};
    if (!matrix || matrix->kind == PB_YAML_NULL)
        return 0;
    PB_TRY(pb_decode_expect(matrix, PB_YAML_MAP));
    variants->count = matrix->members.count > 0;
    PB_EACH (axis, matrix->members) {
        bool is_arch = pb_equal(axis->key->text, "arch");
        if (!is_arch)
            PB_TRY(find_var(recipe, axis->key, &(const char *){0}));
        PB_TRY(
            multiply(recipe, axis, is_arch ? arch : pb_env_get(sets, axis->key->text), variants));
    }
    PB_EACH (variant, *variants) {
        bool usable = strlen(variant->name) <= NAME_LIMIT && strspn(variant->name, PB_ALNUM "_");
        for (const pb_variant *earlier = variants->items; earlier < variant; earlier++)
            usable &= !pb_equal(earlier->name, variant->name);
        if (!usable)
            return pb_fail_at(matrix->at,
                              "the variant \"%s\" has no tag of its own; name the values, as in "
                              "BASE: {old: IMAGE, new: IMAGE}",
                              variant->name);
    }
    return 0;
}

char *pb_variant_path(const char *path, const char *variant)
{
    const char *name = pb_path_name(path), *ending = strchrnul(name + (*name == '.'), '.');
    return variant ? pb_format("%.*s-%s%s", (int)(ending - path), path, variant, ending)
                   : pb_copy(path);
}

static int check_platform(const pb_recipe *recipe, const pb_texts *allowed, bool *left_out)
{
    bool holds = false;
    PB_EACH (name, *allowed) {
        const pb_platform *platform;
        if (pb_platform_parse(name->text, &platform) < 0)
            return pb_error_locate(name->at);
        holds |= platform == recipe->platform;
    }
    *left_out |= !holds;
    return 0;
}

int pb_decode_when(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    if (node->kind != PB_YAML_MAP)
        return pb_fail_at(node->at, "when is a map of vars and the values that they may have, as "
                                    "in {FRAMEWORK: [torch, both]}");
    PB_EACH (condition, node->members) {
        const char *value = NULL;
        pb_texts allowed;
        /* A var of that name comes first, as in templates. */
        if (find_var(recipe, condition->key, &value) < 0 &&
            !pb_equal(condition->key->text, "platform"))
            return -1;
        pb_error_clear();
        PB_TRY(pb_decode_texts(recipe, condition->value, &allowed));
        if (!value) {
            PB_TRY(check_platform(recipe, &allowed, field));
            continue;
        }
        bool holds = false;
        PB_EACH (one, allowed)
            holds |= pb_equal(one->text, value);
        *(bool *)field |= !holds;
    }
    return 0;
}

static bool is_left_out(const pb_recipe *recipe, const char *name)
{
    PB_EACH (component, recipe->components)
        if (pb_equal((*component)->name.text, name))
            return (*component)->left_out;
    return false;
}

int pb_components_leave_out(pb_recipe *recipe)
{
    PB_EACH (each, recipe->components) {
        pb_component *component = *each;
        PB_EACH (need, component->need_names)
            if (!component->left_out && is_left_out(recipe, need->text))
                return pb_fail_at(need->at,
                                  "%s needs %s, which its `when` leaves out; give both the same",
                                  component->name.text, need->text);
        PB_EACH (use, component->uses)
            if (!component->left_out && is_left_out(recipe, use->producer.text))
                return pb_fail_at(use->producer.at,
                                  "%s uses %s, which its `when` leaves out; give both the same",
                                  component->name.text, use->producer.text);
        size_t kept = 0;
        PB_EACH (name, component->after_names)
            if (!is_left_out(recipe, name->text))
                component->after_names.items[kept++] = *name;
        component->after_names.count = kept;
    }
    size_t kept = 0;
    PB_EACH (component, recipe->components)
        if (!(*component)->left_out)
            recipe->components.items[kept++] = *component;
    recipe->components.count = kept;
    return 0;
}
