#include "report/internal.h"

#include "build/checks/checks.h"
#include "build/component/component.h"
#include "source/secret_file.h"
#include "source/secrets.h"

static void learn_settings(pb_masker *self, const pb_settings *settings)
{
    PB_EACH (setting, *settings)
        pb_masker_learn(self, setting->name, setting->value.text);
}

static void mask(pb_masker *self, json_t *value)
{
    const char *key;
    json_t *member;
    json_object_foreach (value, key, member)
        if (!pb_equal(key, "status") && !pb_equal(key, "result"))
            mask(self, member);
    PB_JSON_EACH (item, value)
        mask(self, item);
    if (!json_is_string(value))
        return;
    PB_AUTO_FREE char *text = pb_mask(self, json_string_value(value));
    json_string_set(value, text);
}

static void learn_files(pb_masker *self, const pb_strings *secrets)
{
    PB_AUTO(pb_secret_values) found = {0};
    pb_error *pending = pb_error_take();
    PB_EACH (secret, *secrets) {
        PB_AUTO(pb_buffer) content = {0};
        if (pb_secret_file_read(strchr(*secret, '=') + 1, &content) == 0)
            pb_secret_values_add(&found, content.data);
    }
    pb_error_clear();
    pb_error_raise(pending);
    pb_strings_extend(&self->values, (const char *const *)found.values.items);
}

void pb_report_mask_secrets(json_t *report, const pb_build *build)
{
    PB_AUTO(pb_masker) self = {0};
    learn_files(&self, &build->options->secrets);
    pb_masker_learn_env(&self, environ);
    pb_masker_learn_env(&self, build->options->sets.items);
    const pb_recipe *recipe = build->recipe ?: &(pb_recipe){0};
    learn_settings(&self, &recipe->vars);
    learn_settings(&self, &recipe->build_env);
    learn_settings(&self, &recipe->env);
    PB_EACH (component, recipe->components) {
        learn_settings(&self, &(*component)->env);
        learn_settings(&self, &(*component)->exports);
        learn_settings(&self, &(*component)->test.env);
    }
    /* A secret may also come into a variable through a template. */
    PB_EACH (step, build->components)
        pb_masker_learn_env(&self, ((const pb_component_step *)(*step)->detail)->env.items);
    PB_EACH (step, build->steps)
        if ((*step)->kind->release == pb_check_step_release)
            pb_masker_learn_env(&self, ((const pb_check_step *)(*step)->detail)->env.items);
    mask(&self, report);
}
