#include "recipe/recipe.h"

#include "core/file.h"
#include "recipe/decode.h"
#include "recipe/matrix.h"
#include "recipe/order.h"

enum { EXTENDS_LIMIT = 16 };

static int decode_gpu(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    static const pb_key keys[] = {{"arch", pb_decode_words, offsetof(pb_recipe, arch)},
                                  {"prune", pb_decode_flag, offsetof(pb_recipe, prunes)},
                                  {0}};
    return pb_decode_map(recipe, node, keys, field);
}

static int decode_mode(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    pb_text text;
    PB_TRY(pb_decode_text(recipe, node, &text));
    const char *digits = pb_after(text.text, "0o") ?: text.text;
    long mode = strtol(digits, NULL, 8);
    if (!pb_only(digits, "01234567") || mode > 07777)
        return pb_fail_at(node->at, "a mode is octal, as in 0644; found \"%s\"", text.text);
    *(int *)field = (int)mode;
    return 0;
}

static int decode_file(pb_recipe *recipe, const pb_yaml *node, pb_file_entry *file)
{
    static const pb_key keys[] = {
        {"from", pb_decode_host_path, offsetof(pb_file_entry, from)},
        {"to", pb_decode_image_path, offsetof(pb_file_entry, to)},
        {"exclude", pb_decode_texts, offsetof(pb_file_entry, exclude)},
        {"owner", pb_decode_owner, offsetof(pb_file_entry, owner)},
        {"mode", decode_mode, offsetof(pb_file_entry, mode)},
        {"look", pb_decode_choice, offsetof(pb_file_entry, look)},
        {"any_platform", pb_decode_flag, offsetof(pb_file_entry, any_platform)},
        {0},
    };
    file->mode = file->look = -1;
    PB_TRY(pb_decode_map(recipe, node, keys, file));
    if (!file->from.text || !file->to.text)
        return pb_fail_at(node->at, "an entry of files needs both \"from\" and \"to\"");
    return 0;
}

static int decode_files(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    return PB_DECODE_LIST(recipe, node, recipe->files, decode_file);
}

static int decode_hook_place(pb_recipe *recipe, const pb_yaml *node, pb_text *place)
{
    *place = (pb_text){NULL, node->at};
    return pb_equal(node->text, "default") ? 0 : pb_decode_host_path(recipe, node, place);
}

static int decode_hooks(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    return PB_DECODE_LIST(recipe, node, recipe->hooks, decode_hook_place);
}

static int decode_plans(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    return PB_DECODE_LIST(recipe, node, recipe->plans, pb_decode_host_path);
}

/* A list is the program and its arguments. Text of several words goes to the shell. */
static int decode_command_line(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    pb_command_line *command = field;
    command->given = true;
    if (node->kind != PB_YAML_SCALAR || !strpbrk(node->text, " \n"))
        return pb_decode_templates(recipe, node, &command->words);
    PB_POOL_LIST(recipe->pool, command->words, 3);
    command->words.items[0] = (pb_text){"/bin/sh", node->at};
    command->words.items[1] = (pb_text){"-c", node->at};
    return pb_decode_template(recipe, node, &command->words.items[2]);
}

static const pb_key recipe_keys[] = {
    {"recipe", pb_decode_ignored},
    {"extends", pb_decode_ignored},
    {"vars", pb_decode_ignored},
    {"name", pb_decode_text, offsetof(pb_recipe, name)},
    {"base", pb_decode_text, offsetof(pb_recipe, base)},
    {"base_context", pb_decode_host_path, offsetof(pb_recipe, base_context)},
    {"debian_mirror", pb_decode_text, offsetof(pb_recipe, debian_mirror)},
    {"gpu", decode_gpu},
    {"packages", pb_decode_package_set, offsetof(pb_recipe, packages)},
    {"build_packages", pb_decode_package_set, offsetof(pb_recipe, build_packages)},
    {"pip_check", pb_decode_pip_check, offsetof(pb_recipe, pip_check)},
    {"components", pb_decode_components},
    {"files", decode_files},
    {"shell", pb_decode_shell, offsetof(pb_recipe, shell)},
    {"build_env", pb_decode_env, offsetof(pb_recipe, build_env)},
    {"env", pb_decode_env, offsetof(pb_recipe, env)},
    {"labels", pb_decode_labels, offsetof(pb_recipe, labels)},
    {"entrypoint", decode_command_line, offsetof(pb_recipe, entrypoint)},
    {"cmd", decode_command_line, offsetof(pb_recipe, cmd)},
    {"workdir", pb_decode_image_path, offsetof(pb_recipe, workdir)},
    {"user", pb_decode_text, offsetof(pb_recipe, user)},
    {"hooks", decode_hooks},
    {"plans", decode_plans},
    {"matrix", pb_decode_ignored},
    {0},
};

static int check_overrides(const pb_settings *vars, const pb_strings *overrides)
{
    PB_EACH (override, *overrides) {
        PB_AUTO_FREE char *name = pb_copy_n(*override, strcspn(*override, "="));
        pb_suggestion suggestion = {.word = name};
        bool declared = false;
        PB_EACH (var, *vars) {
            declared |= pb_equal(var->name, name);
            pb_suggestion_offer(&suggestion, var->name);
        }
        if (declared)
            continue;
        (void)pb_fail_usage("--set %s: the recipe declares no such variable under vars", name);
        return suggestion.best ? pb_hint("did you mean %s?", suggestion.best) : -1;
    }
    return 0;
}

/* A variable may use those above it. What --set gives is taken literally. */
static int decode_vars(pb_recipe *recipe, const pb_yaml *node, const pb_strings *overrides)
{
    pb_settings all = {0};
    if (node)
        PB_TRY(pb_decode_env(recipe, node, &all));
    PB_TRY(check_overrides(&all, overrides));
    recipe->vars.items = all.items;
    PB_EACH (var, all) {
        const char *given = pb_env_get(overrides, var->name);
        if (given)
            var->value.text = pb_pool_own(recipe->pool, pb_copy(given));
        else
            PB_TRY(pb_decode_text(recipe, pb_yaml_get(node, var->name), &var->value));
        recipe->vars.count++;
    }
    return 0;
}

static char *without_extension(const char *path)
{
    const char *dot = strrchr(pb_path_name(path), '.');
    bool is_yaml = dot && (strcasecmp(dot, ".yaml") == 0 || strcasecmp(dot, ".yml") == 0);
    return is_yaml ? pb_copy_n(path, dot - path) : pb_copy(path);
}

/* A shipped recipe's lock is in the current folder. */
static const char *lock_path_of(pb_pool *pool, const char *path, const char *shipped_dir)
{
    PB_AUTO_FREE char *stem =
        without_extension(pb_path_within(path, shipped_dir) ? pb_path_name(path) : path);
    return pb_pool_own(pool, pb_format("%s.lock", stem));
}

/* `child` is the recipe that extends `name`. It may have the name of the shipped one it extends. */
static int locate(pb_pool *pool, const char *child, const char *name, const char *shipped_dir,
                  const char **path)
{
    PB_AUTO_FREE char *dir = pb_path_parent(child ?: ".");
    const char *local = pb_pool_own(pool, pb_path_join(dir, name));
    const char *shipped = pb_pool_own(pool, pb_path_join(shipped_dir, name));
    bool is_shipped = !strchr(name, '/') && pb_file_exists(shipped);
    *path = is_shipped && (!pb_file_exists(local) || pb_equal(local, child)) ? shipped : local;
    if (pb_file_exists(*path))
        return 0;
    return pb_fail_usage("there is no recipe %s, here or among those in %s", local, shipped_dir);
}

static int check_format(const pb_yaml *root, bool required)
{
    const pb_yaml *format = pb_yaml_get(root, "recipe");
    if (root->kind != PB_YAML_MAP || (!format && required))
        return pb_fail_at(root->at, "a recipe is a YAML map that starts with \"recipe: 1\"");
    if (format && !pb_equal(format->text, "1"))
        return pb_fail_at(format->at,
                          "this release reads recipe format 1, not \"%s\"; a later "
                          "format needs a newer primusbuild",
                          format->text ?: "");
    return 0;
}

static int read_with_parents(pb_recipe *recipe, const char *path, const char *shipped_dir,
                             const pb_yaml **root)
{
    PB_TRY(pb_yaml_read(recipe->pool, path, root));
    const pb_yaml *extends = pb_yaml_get(*root, "extends"), *parent;
    PB_TRY(check_format(*root, !extends));
    if (!extends)
        return 0;
    PB_TRY(pb_decode_expect(extends, PB_YAML_SCALAR));
    if (recipe->parent_locks.count >= EXTENDS_LIMIT)
        return pb_fail_at(extends->at, "extends goes in a cycle, or deeper than %d recipes",
                          EXTENDS_LIMIT);
    const char *parent_path;
    if (locate(recipe->pool, path, extends->text, shipped_dir, &parent_path) < 0)
        return pb_error_locate(extends->at);
    PB_PUSH(recipe->parent_locks, lock_path_of(recipe->pool, parent_path, shipped_dir));
    PB_TRY(read_with_parents(recipe, parent_path, shipped_dir, &parent));
    *root = pb_yaml_overlay(recipe->pool, parent, *root);
    return 0;
}

static int read_vars(pb_recipe *recipe, const char *name, const char *shipped_dir,
                     const pb_strings *overrides, const pb_yaml **root)
{
    pb_pool_own_field(recipe->pool, &recipe->parent_locks.items);
    PB_TRY(locate(recipe->pool, NULL, name, shipped_dir, &recipe->path));
    recipe->lock_path = lock_path_of(recipe->pool, recipe->path, shipped_dir);
    PB_TRY(read_with_parents(recipe, recipe->path, shipped_dir, root));
    return decode_vars(recipe, pb_yaml_get(*root, "vars"), overrides);
}

int pb_recipe_variants(pb_pool *pool, const char *name, const char *shipped_dir,
                       const pb_strings *sets, const char *arch, pb_variants *variants)
{
    pb_recipe *recipe = PB_POOL_NEW(pool, pb_recipe);
    *recipe = (pb_recipe){pool, "/usr/local", .platform = PB_HOST_PLATFORM};
    const pb_yaml *root;
    PB_TRY(read_vars(recipe, name, shipped_dir, sets, &root));
    return pb_matrix_expand(recipe, pb_yaml_get(root, "matrix"), sets, arch, variants);
}

/* Build packages get the extra indexes too, so that no public package replaces a private one. */
static void inherit_indexes(const pb_recipe *recipe, pb_package_set *set)
{
    if (!set->pip_extra_index.count)
        set->pip_extra_index = recipe->packages.pip_extra_index;
}

int pb_recipe_load_for(const pb_platform *platform, pb_pool *pool, const char *name,
                       const char *shipped_dir, const pb_strings *overrides, const char *prefix,
                       const pb_recipe **result)
{
    pb_recipe *recipe = PB_POOL_NEW(pool, pb_recipe);
    *recipe =
        (pb_recipe){pool, pb_pool_own(pool, pb_copy(prefix ?: "/usr/local")), .platform = platform};
    const pb_yaml *root;
    PB_TRY(read_vars(recipe, name, shipped_dir, overrides, &root));
    PB_TRY(pb_decode_map(recipe, root, recipe_keys, recipe));
    if (!recipe->base.text && !prefix)
        return pb_fail_at(root->at,
                          "the recipe has no base; give an image, debian:SUITE or scratch");
    const char *base_file = recipe->base.at.file ?: recipe->path;
    recipe->base_dir =
        pb_path_within(base_file, shipped_dir) ? "." : pb_pool_own(pool, pb_path_parent(base_file));
    if (recipe->base.text && pb_after(recipe->base.text, "dockerfile:")) {
        recipe->dockerfile = pb_pool_own(
            pool, pb_path_join(recipe->base_dir, pb_after(recipe->base.text, "dockerfile:")));
        recipe->context =
            recipe->base_context.text ?: pb_pool_own(pool, pb_path_parent(recipe->dockerfile));
        if (recipe->base_context.text && !pb_is_directory(recipe->context))
            return pb_fail_at(recipe->base_context.at, "there is no folder %s", recipe->context);
        PB_PUSH(recipe->parent_locks, pb_pool_own(pool, pb_format("%s.lock", recipe->dockerfile)));
    } else if (recipe->base_context.text && pb_equal(recipe->base_context.at.file, base_file)) {
        return pb_fail_at(recipe->base_context.at, "base_context goes with base: dockerfile:FILE");
    }
    if (!recipe->name.text)
        recipe->name.text = pb_pool_own(pool, without_extension(pb_path_name(recipe->path)));
    else if (!pb_only(recipe->name.text, PB_ALNUM "._-"))
        return pb_fail_at(recipe->name.at,
                          "a name has only letters, digits, \".\", \"_\" and \"-\"");
    inherit_indexes(recipe, &recipe->build_packages);
    PB_EACH (component, recipe->components) {
        inherit_indexes(recipe, &(*component)->packages);
        inherit_indexes(recipe, &(*component)->build_packages);
    }
    *result = recipe;
    return pb_components_order(recipe);
}
