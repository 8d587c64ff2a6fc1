#include "hook/declaration.h"

#include "hook/expression.h"
#include "recipe/decode.h"

/* The recipe's YAML decoders allocate from a pb_recipe's pool, so a hook is read through an empty
 * one. */
typedef struct {
    pb_recipe recipe;
    pb_node *node;
} decoding;

static pb_node *node_of(pb_recipe *recipe)
{
    return ((decoding *)recipe)->node;
}

static int decode_condition(pb_recipe *recipe, const pb_yaml *yaml, void *field)
{
    PB_TRY(pb_decode_template(recipe, yaml, field));
    return pb_expression_test(node_of(recipe), *(pb_text *)field, &(bool){0});
}

static int decode_text(pb_recipe *recipe, const pb_yaml *yaml, void *field)
{
    PB_TRY(pb_decode_template(recipe, yaml, field));
    return pb_expression_expand(node_of(recipe), *(pb_text *)field, &(const char *){0});
}

static int decode_texts(pb_recipe *recipe, const pb_yaml *yaml, void *field)
{
    return PB_DECODE_LIST(recipe, yaml, *(pb_texts *)field, decode_text);
}

static int decode_values(pb_recipe *recipe, const pb_yaml *yaml, void *field)
{
    PB_TRY(pb_decode_labels(recipe, yaml, field));
    PB_EACH (member, yaml->members) {
        PB_TRY(pb_check_variable_name(member->key));
        PB_TRY(decode_text(recipe, member->value, &(pb_text){0}));
    }
    return 0;
}

static int decode_action(pb_recipe *recipe, const pb_yaml *yaml, void *field)
{
    pb_declared_step *step = field;
    step->action = pb_equal(yaml->text, "rebuild")      ? pb_action_rebuild
                   : pb_equal(yaml->text, "bind")       ? pb_action_bind
                   : pb_equal(yaml->text, "health")     ? pb_action_health
                   : pb_equal(yaml->text, "comm_check") ? pb_action_comm_check
                                                        : NULL;
    return step->action
               ? 0
               : pb_fail_at(yaml->at,
                            "do takes rebuild, bind, health or comm_check; a command goes into a "
                            "*.sh hook");
}

static int decode_step(pb_recipe *recipe, const pb_yaml *yaml, pb_declared_step *step)
{
    static const pb_key keys[] = {
        {"when", decode_condition, offsetof(pb_declared_step, when)},
        {"require", decode_condition, offsetof(pb_declared_step, require)},
        {"else", decode_text, offsetof(pb_declared_step, otherwise)},
        {"fail", decode_text, offsetof(pb_declared_step, fail)},
        {"warn", decode_text, offsetof(pb_declared_step, warn)},
        {"note", decode_text, offsetof(pb_declared_step, note)},
        {"why", decode_text, offsetof(pb_declared_step, why)},
        {"default", decode_values, offsetof(pb_declared_step, defaults)},
        {"force", decode_values, offsetof(pb_declared_step, forced)},
        {"prepend", decode_values, offsetof(pb_declared_step, prepended)},
        {"append", decode_values, offsetof(pb_declared_step, appended)},
        {"drop_empty", pb_decode_templates, offsetof(pb_declared_step, drop_empty)},
        {"args", decode_texts, offsetof(pb_declared_step, args)},
        {"do", decode_action},
        {0},
    };
    PB_TRY(pb_decode_map(recipe, yaml, keys, step));
    if (step->otherwise.text && !step->require.text)
        return pb_fail_at(step->otherwise.at, "else is the message of a require, which this step "
                                              "lacks");
    if (step->when.text && yaml->members.count == 1)
        return pb_fail_at(yaml->at, "this step has only a condition; put what it guards into the "
                                    "same step");
    return 0;
}

static int decode_steps(pb_recipe *recipe, const pb_yaml *yaml, void *field)
{
    return PB_DECODE_LIST(recipe, yaml, ((pb_declaration *)field)->steps, decode_step);
}

static const char *take_inputs(pb_node *node)
{
    PB_AUTO(pb_buffer) inputs = {0};
    PB_EACH (name, node->named_facts)
        if (pb_after(*name, "env.") || pb_after(*name, "arg.") || pb_after(*name, "rebuild.") ||
            pb_equal(*name, "job.is_torchrun"))
            pb_buffer_printf(&inputs, "%s ", *name);
        else if (pb_after(*name, "net."))
            pb_buffer_printf(&inputs, "env.MASTER_ADDR ");
    pb_strings_release(&node->named_facts);
    return pb_node_text(node, "%s", pb_buffer_text(&inputs));
}

int pb_declaration_read(pb_node *node, pb_hook *hook)
{
    static const pb_key keys[] = {
        {"hook", pb_decode_ignored},
        {"about", pb_decode_template, offsetof(pb_declaration, about)},
        {"timeout", pb_decode_template, offsetof(pb_declaration, timeout)},
        {"when", decode_condition, offsetof(pb_declaration, when)},
        {"steps", decode_steps},
        {0},
    };
    const pb_yaml *root;
    PB_TRY(pb_yaml_read(node->pool, hook->path, &root));
    if ((hook->skipped = root->kind == PB_YAML_NULL))
        return 0;
    const pb_yaml *format = pb_yaml_get(root, "hook");
    if (!format)
        return pb_fail_at(root->at, "a numbered YAML file is a hook, which starts with \"hook: "
                                    "1\"; give other files no number");
    if (!pb_equal(format->text, "1"))
        return pb_fail_at(format->at, "this release reads hook format 1, not \"%s\"",
                          format->text ?: "");
    pb_declaration *declaration = PB_POOL_NEW(node->pool, pb_declaration);
    decoding context = {{node->pool}, node};
    PB_TRY(pb_decode_map(&context.recipe, root, keys, declaration));
    hook->declaration = declaration;
    hook->inputs = take_inputs(node);
    hook->about = declaration->about.text;
    if (declaration->timeout.text &&
        pb_parse_duration(declaration->timeout.text, &hook->timeout) < 0)
        return pb_error_locate(declaration->timeout.at);
    return 0;
}
