#include "recipe/decode.h"

#include "core/path.h"
#include "core/progress.h"
#include "recipe/template.h"

int pb_decode_expect(const pb_yaml *node, pb_yaml_kind kind)
{
    static const char *const names[] = {"nothing", "text", "a list", "a map of keys"};
    if (node->kind == kind)
        return 0;
    (void)pb_fail_at(node->at, "expected %s here, but found %s", names[kind], names[node->kind]);
    if (kind == PB_YAML_SCALAR && node->kind != PB_YAML_NULL)
        return pb_hint("text that holds \": \" or starts with [ or { needs quotes");
    if (kind == PB_YAML_MAP && node->kind == PB_YAML_SCALAR && strchr(node->text, ':'))
        return pb_hint("a key's colon needs a space after it");
    return -1;
}

static int unknown_key(const pb_yaml *key, const pb_key *keys)
{
    pb_suggestion suggestion = {.word = key->text};
    PB_AUTO(pb_strings) names = {0};
    for (; keys->name; keys++) {
        pb_suggestion_offer(&suggestion, keys->name);
        pb_strings_add(&names, keys->name);
    }
    if (suggestion.best)
        return pb_fail_at(key->at, "unknown key \"%s\"; did you mean \"%s\"?", key->text,
                          suggestion.best);
    PB_AUTO_FREE char *known = pb_strings_join(&names, ", ");
    return pb_fail_at(key->at, "unknown key \"%s\"; the keys here are %s", key->text, known);
}

int pb_decode_map(pb_recipe *recipe, const pb_yaml *node, const pb_key *keys, void *object)
{
    PB_TRY(pb_decode_expect(node, PB_YAML_MAP));
    PB_EACH (member, node->members) {
        const pb_key *key = keys;
        while (key->name && !pb_equal(key->name, member->key->text))
            key++;
        if (!key->name)
            return unknown_key(member->key, keys);
        if (member->value->kind == PB_YAML_NULL)
            continue;
        PB_TRY(key->decode(recipe, member->value, (char *)object + key->offset));
    }
    return 0;
}

size_t pb_decode_length(const pb_yaml *node)
{
    return node->kind == PB_YAML_LIST ? node->members.count : 1;
}

const pb_yaml *pb_decode_item(const pb_yaml *node, size_t index)
{
    return node->kind == PB_YAML_LIST ? node->members.items[index].value : node;
}

int pb_decode_ignored(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    return 0;
}

int pb_decode_template(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    PB_TRY(pb_decode_expect(node, PB_YAML_SCALAR));
    *(pb_text *)field = (pb_text){node->text, node->at};
    return 0;
}

int pb_decode_text(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    pb_text *text = field;
    char *expanded;
    PB_TRY(pb_decode_template(recipe, node, text));
    PB_TRY(pb_template_expand(&(pb_template_scope){recipe}, *text, &expanded));
    text->text = pb_pool_own(recipe->pool, expanded);
    return 0;
}

int pb_decode_host_path(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    pb_text *path = field;
    PB_TRY(pb_decode_text(recipe, node, path));
    if (!*path->text)
        return pb_fail_at(node->at, "the path is empty; the recipe's own folder is \".\"");
    PB_AUTO_FREE char *dir = pb_path_parent(node->at.file);
    path->text = pb_pool_own(recipe->pool, pb_path_join(dir, path->text));
    return 0;
}

int pb_decode_inner_path(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    pb_text *path = field;
    PB_TRY(pb_decode_text(recipe, node, path));
    const char *inside = pb_pool_own(recipe->pool, pb_path_inside(path->text));
    if (!inside || *path->text == '/')
        return pb_fail_at(node->at, "\"%s\" must be a relative path without \"..\"", path->text);
    path->text = inside;
    return 0;
}

int pb_decode_image_path(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    pb_text *path = field;
    PB_TRY(pb_decode_text(recipe, node, path));
    PB_AUTO_FREE char *inside = pb_path_inside(path->text);
    if (!inside || *path->text != '/')
        return pb_fail_at(node->at, "\"%s\" must be an absolute path without \"..\"", path->text);
    return 0;
}

int pb_decode_templates(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    return PB_DECODE_LIST(recipe, node, *(pb_texts *)field, pb_decode_template);
}

int pb_decode_texts(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    return PB_DECODE_LIST(recipe, node, *(pb_texts *)field, pb_decode_text);
}

static int decode_split(pb_recipe *recipe, const pb_yaml *node, const char *separators,
                        pb_texts *words)
{
    pb_texts texts;
    PB_TRY(pb_decode_texts(recipe, node, &texts));
    PB_EACH (text, texts) {
        PB_AUTO(pb_strings) parts = pb_split(text->text, separators);
        PB_EACH (part, parts)
            PB_PUSH(*words, (pb_text){pb_pool_own(recipe->pool, PB_STEAL(*part)), text->at});
    }
    pb_pool_own(recipe->pool, words->items);
    return 0;
}

int pb_decode_words(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    return decode_split(recipe, node, ",; \t\n", field);
}

int pb_decode_shell(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    return decode_split(recipe, node, node->kind == PB_YAML_LIST ? "" : " \t\n", field);
}

int pb_decode_choice(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    static const char *const spellings[] = {"false", "true", "no", "yes", "off", "on"};
    pb_text text;
    PB_TRY(pb_decode_text(recipe, node, &text));
    for (size_t i = 0; i < PB_COUNT(spellings); i++)
        if (strcasecmp(text.text, spellings[i]) == 0) {
            *(int *)field = (int)i % 2;
            return 0;
        }
    return pb_fail_at(node->at, "expected true or false here, but found \"%s\"", text.text);
}

int pb_decode_flag(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    int choice;
    PB_TRY(pb_decode_choice(recipe, node, &choice));
    *(bool *)field = choice;
    return 0;
}

int pb_decode_count(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    pb_text text;
    PB_TRY(pb_decode_text(recipe, node, &text));
    if (!pb_only(text.text, PB_DIGITS) || strlen(text.text) > 9)
        return pb_fail_at(node->at, "expected a whole number, 0 or more, but found \"%s\"",
                          text.text);
    *(int *)field = (int)strtol(text.text, NULL, 10);
    return 0;
}

int pb_decode_sha256(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    pb_text text;
    PB_TRY(pb_decode_text(recipe, node, &text));
    return pb_digest_parse(text.text, field) < 0 ? pb_error_locate(node->at) : 0;
}

int pb_decode_owner(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    pb_text text;
    PB_TRY(pb_decode_text(recipe, node, &text));
    const char *colon = strchr(text.text, ':');
    PB_AUTO_FREE char *user = pb_copy_n(text.text, strcspn(text.text, ":"));
    const char *group = colon ? colon + 1 : user;
    unsigned long uid = strtoul(user, NULL, 10), gid = strtoul(group, NULL, 10);
    if (!pb_only(user, PB_DIGITS) || !pb_only(group, PB_DIGITS) || PB_MAX(uid, gid) >= UINT32_MAX)
        return pb_fail_at(node->at, "an owner is numeric, as in \"1000:1000\"; found \"%s\"",
                          text.text);
    *(pb_owner *)field = (pb_owner){true, (uint32_t)uid, (uint32_t)gid};
    return 0;
}

int pb_check_variable_name(const pb_yaml *key)
{
    if (pb_only(key->text, PB_ALNUM "_") && !strchr(PB_DIGITS, *key->text))
        return 0;
    return pb_fail_at(key->at, "\"%s\" cannot name a variable; use letters, digits and _",
                      key->text);
}

int pb_decode_labels(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    pb_settings *settings = field;
    PB_TRY(pb_decode_expect(node, PB_YAML_MAP));
    PB_POOL_LIST(recipe->pool, *settings, node->members.count);
    pb_setting *setting = settings->items;
    PB_EACH (member, node->members) {
        if (member->value->kind == PB_YAML_NULL)
            return pb_fail_at(member->key->at, "%s has no value; write \"\" for an empty one",
                              member->key->text);
        setting->name = member->key->text;
        PB_TRY(pb_decode_template(recipe, member->value, &setting++->value));
    }
    return 0;
}

/* People who know Dockerfiles write PATH: /x:$PATH, which no shell expands here. */
static void warn_of_shell_syntax(const char *name, const pb_yaml *value)
{
    PB_AUTO_FREE char *bare = pb_format("$%s", name);
    PB_AUTO_FREE char *braced = pb_format("${%s}", name);
    if (strstr(value->text, bare) || strstr(value->text, braced))
        pb_say("%s:%d:%d: warning: no shell reads this, so %s stays as it is; write "
               "${{ base.env.%s }}",
               value->at.file, value->at.line, value->at.column, bare, name);
}

int pb_decode_env(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    PB_TRY(pb_decode_labels(recipe, node, field));
    PB_EACH (member, node->members) {
        PB_TRY(pb_check_variable_name(member->key));
        warn_of_shell_syntax(member->key->text, member->value);
    }
    return 0;
}
