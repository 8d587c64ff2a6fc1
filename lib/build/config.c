#include "build/config.h"

#include "build/component/component.h"
#include "build/environment.h"
#include "build/node/node_layers.h"
#include "build/stack/stack_proof.h"

#include <time.h>

enum { RECORD_FORMAT = 1 };

static int set_command(const pb_build *build, json_t *settings, const char *key,
                       const pb_command_line *command)
{
    PB_AUTO(pb_strings) words = {0};
    PB_EACH (text, command->words) {
        char *word;
        PB_TRY(pb_environment_expand(build, &build->arch, *text, &word));
        pb_strings_take(&words, word);
    }
    if (command->given)
        json_object_set_new(settings, key, pb_json_from_strings(&words));
    return 0;
}

/* A base that we have built has them there already. */
static void put_hooks_in_front(json_t *settings)
{
    json_t *words = json_pack("[s, s, s, s]", PB_NODE_PROGRAM, "hook", "run", "--");
    json_t *given = json_object_get(settings, "Entrypoint");
    if (pb_equal(pb_path_name(json_string_value(json_array_get(given, 0)) ?: ""), "primusbuild") &&
        json_equal(json_array_get(given, 1), json_array_get(words, 1)))
        json_array_clear(words);
    json_array_extend(words, given);
    json_object_set_new(settings, "Entrypoint", words);
}

/* A Dockerfile's config is the one that Docker would give, unless hooks are asked for. */
static bool has_record(const pb_build *build)
{
    return !build->recipe->is_dockerfile || build->recipe->hooks.count;
}

int pb_config_settings(const pb_build *build, json_t **result)
{
    const pb_recipe *recipe = build->recipe;
    const json_t *inherited = json_object_get(build->base->image.config, "config");
    json_t *settings = *result =
        json_is_object(inherited) ? json_deep_copy(inherited) : json_object();
    PB_AUTO(pb_strings) env = {0};
    pb_strings_extend(&env, (const char *const *)build->base_env.items);
    PB_TRY(pb_environment_apply_exports(build, &recipe->shipped, &env));
    PB_TRY(pb_environment_apply(build, &build->arch, &recipe->env, &env));
    json_object_set_new(settings, "Env", pb_json_from_strings(&env));
    /* The base's command was meant for the base's entrypoint. */
    if (recipe->entrypoint.given)
        json_object_del(settings, "Cmd");
    PB_TRY(set_command(build, settings, "Entrypoint", &recipe->entrypoint));
    PB_TRY(set_command(build, settings, "Cmd", &recipe->cmd));
    if (recipe->hooks.count)
        put_hooks_in_front(settings);
    pb_json_set_text(settings, "WorkingDir", recipe->workdir.text);
    pb_json_set_text(settings, "User", recipe->user.text);
    if (!has_record(build))
        return 0;
    json_t *labels = pb_json_member(settings, "Labels", json_object());
    PB_EACH (label, recipe->labels) {
        PB_AUTO_FREE char *value = NULL;
        PB_TRY(pb_environment_expand(build, &build->arch, label->value, &value));
        pb_json_set_text(labels, label->name, value);
    }
    return 0;
}

static json_t *arch_names(const pb_arch_list *arch)
{
    PB_AUTO(pb_strings) names = {0};
    pb_arch_list_spell(arch, "all", &names);
    return pb_json_from_strings(&names);
}

/* No URL or host path: where a source was found is no part of the image. */
json_t *pb_component_record(const pb_step *step)
{
    const pb_component_step *self = step->detail;
    json_t *record = json_pack("{s:s, s:o}", "name", step->name, "arch", arch_names(&self->arch));
    if (self->arch.count < step->build->arch.count)
        json_object_set_new(record, "narrowed", json_true());
    if (self->component->network)
        json_object_set_new(record, "unpinned", json_true());
    PB_EACH (pinned, self->sources.sources)
        if (!pinned->source->path.text && !pinned->source->bundled.text)
            json_array_append_new(
                pb_json_member(record, "sources", json_array()),
                pinned->source->git.text
                    ? json_pack("{s:s}", "commit", pinned->commit.hex)
                    : json_pack("{s:s}", "sha256", pb_digest_hex(&pinned->digest)));
    PB_EACH (patch, self->component->patches) {
        json_t *entry = json_object();
        pb_digest digest = self->sources.patches.items[patch - self->component->patches.items];
        pb_json_set_text(entry, "file", pb_patch_file_name(step->build, patch));
        pb_json_set_text(entry, "sha256", *digest.text ? pb_digest_hex(&digest) : NULL);
        json_array_append_new(pb_json_member(record, "patches", json_array()), entry);
    }
    return record;
}

json_t *pb_build_record(const pb_build *build)
{
    json_t *components = json_array();
    PB_EACH (step, build->shipped_components)
        json_array_append_new(components, pb_component_record(*step));
    return json_pack("{s:i, s:o, s:o}", "record", RECORD_FORMAT, "arch", arch_names(&build->arch),
                     "components", components);
}

/* Runtimes refuse a history whose count of layers is not the manifest's. */
static json_t *base_history(const pb_build *build)
{
    const json_t *inherited = json_object_get(build->base->image.config, "history");
    size_t layers = 0;
    PB_JSON_EACH (entry, inherited)
        layers += !json_is_true(json_object_get(entry, "empty_layer"));
    if (json_is_array(inherited) && layers == build->base->image.layers.count)
        return json_deep_copy(inherited);
    json_t *history = json_array();
    for (size_t i = 0; i < build->base->image.layers.count; i++)
        json_array_append_new(history, json_pack("{s:s}", "created_by", "the base"));
    return history;
}

static int add_dockerfile_layers(const pb_base *base, pb_image *image, json_t *history, const char *created)
{
    pb_step **next = base->steps.items;
    PB_JSON_EACH (written, base->history) {
        size_t before = image->layers.count;
        if (!json_object_get(written, "empty_layer"))
            PB_TRY(pb_step_layers(*next++, &image->layers));
        do {
            json_t *entry = json_copy(written);
            pb_json_set_text(entry, "created", created);
            if (before == image->layers.count)
                json_object_set_new(entry, "empty_layer", json_true());
            json_array_append_new(history, entry);
        } while (++before < image->layers.count);
    }
    return 0;
}

static int add_layers(pb_build *build, pb_image *image, json_t *history, const char *created)
{
    PB_EACH (layer, build->base->image.layers) {
        PB_PUSH(image->layers, *layer);
        if (layer->compression == PB_UNCOMPRESSED && !build->base->origin->registry)
            PB_TRY(pb_layer_convert(build, &image->layers.items[image->layers.count - 1]));
    }
    PB_TRY(add_dockerfile_layers(build->base, image, history, created));
    PB_EACH (step, build->shipped) {
        size_t before = image->layers.count;
        PB_TRY(pb_step_layers(*step, &image->layers));
        for (; before < image->layers.count; before++)
            json_array_append_new(history, json_pack("{s:s, s:s+}", "created", created,
                                                     "created_by", "primusbuild: ", (*step)->name));
    }
    return 0;
}

int pb_config_assemble(pb_build *build, pb_image *image)
{
    PB_AUTO_JSON json_t *settings = NULL;
    PB_TRY(pb_config_settings(build, &settings));
    PB_AUTO_JSON json_t *record = pb_build_record(build);
    pb_stack_proof_summarise(build, record);
    PB_AUTO_FREE char *label = pb_json_compact(record);
    if (has_record(build))
        pb_json_set_text(json_object_get(settings, "Labels"), PB_RECORD_LABEL, label);
    /* An image that is built on this one takes this as the time of its newest file. */
    json_int_t latest = json_integer_value(json_object_get(build->shipped.items[0]->record, "time"));
    pb_time_text created = pb_utc_time(latest ?: build->epoch);
    PB_AUTO_JSON json_t *history = base_history(build);
    PB_TRY(add_layers(build, image, history, created.text));
    json_t *diff_ids = json_array();
    PB_EACH (layer, image->layers)
        json_array_append_new(diff_ids, json_string(layer->diff_id.text));
    image->config =
        json_pack("{s:s, s:s, s:O*, s:s, s:O, s:O, s:{s:s, s:o}}", "architecture", PB_ARCHITECTURE,
                  "os", "linux", "variant", json_object_get(build->base->image.config, "variant"),
                  "created", created.text, "config", settings, "history", history, "rootfs", "type",
                  "layers", "diff_ids", diff_ids);
    if (build->recipe->dockerfile)
        pb_json_set_text(image->config, "author", pb_json_text(build->base->image.config, "author"));
    return 0;
}
