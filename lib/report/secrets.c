#include "report/parts.h"

#include "build/checks.h"
#include "build/component.h"
#include "source/url.h"

#include <regex.h>

#define SECRET_NAME "(KEY|SECRET|TOKEN|PASSW|AUTH|CREDENTIAL|PRIVATE|LICENSE)"

enum { SHORTEST_SECRET = 6 };

typedef struct {
    regex_t name, assignment, token;
    pb_strings values;
} masker;

static void masker_release(masker *self)
{
    regfree(&self->name);
    regfree(&self->assignment);
    regfree(&self->token);
    pb_strings_release(&self->values);
}

static void learn(masker *self, const char *name, const char *value)
{
    if (regexec(&self->name, name, 0, NULL, 0) != 0)
        return;
    /* Lists such as HOST=USER:TOKEN, and keys of several lines, may be printed in parts. */
    PB_AUTO(pb_strings) parts = pb_split(value, ",\n");
    PB_EACH (part, parts) {
        const char *last = strrchr(*part, ':') ?: strrchr(*part, '=');
        if (strlen(*part) >= SHORTEST_SECRET)
            pb_strings_add(&self->values, *part);
        if (last && strlen(last + 1) >= SHORTEST_SECRET)
            pb_strings_add(&self->values, last + 1);
    }
}

static void learn_settings(masker *self, const pb_settings *settings)
{
    PB_EACH (setting, *settings)
        learn(self, setting->name, setting->value.text);
}

static void learn_assignments(masker *self, char *const *entries)
{
    for (; entries && *entries; entries++) {
        PB_AUTO_FREE char *name = pb_copy_n(*entries, strcspn(*entries, "="));
        learn(self, name, strchr(*entries, '=') ? strchr(*entries, '=') + 1 : "");
    }
}

static void replace_value(char **text, const char *value)
{
    pb_buffer masked = {0};
    const char *rest = *text;
    for (const char *found; (found = strstr(rest, value)); rest = found + strlen(value))
        pb_buffer_printf(&masked, "%.*s***", (int)(found - rest), rest);
    pb_buffer_printf(&masked, "%s", rest);
    free(*text);
    *text = masked.data;
}

/* Keeps the pattern's first group, and masks the rest of each match. */
static void replace_matches(char **text, const regex_t *pattern)
{
    pb_buffer masked = {0};
    const char *rest = *text;
    for (regmatch_t match[2]; regexec(pattern, rest, 2, match, 0) == 0; rest += match[0].rm_eo)
        pb_buffer_printf(&masked, "%.*s***", (int)match[1].rm_eo, rest);
    pb_buffer_printf(&masked, "%s", rest);
    free(*text);
    *text = masked.data;
}

static void mask(const masker *self, json_t *value)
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
    PB_AUTO_FREE char *text = pb_url_redact_words(json_string_value(value));
    PB_EACH (secret, self->values)
        if (strstr(text, *secret))
            replace_value(&text, *secret);
    replace_matches(&text, &self->token);
    replace_matches(&text, &self->assignment);
    json_string_set(value, text);
}

void pb_report_mask_secrets(json_t *report, const pb_build *build)
{
    PB_AUTO(masker) self = {0};
    regcomp(&self.name, SECRET_NAME, REG_EXTENDED | REG_ICASE | REG_NOSUB);
    regcomp(&self.assignment, "((" SECRET_NAME "[A-Z_]*|signature|sig)=[\"']?)[^[:space:]\"'&]+",
            REG_EXTENDED | REG_ICASE);
    regcomp(&self.token,
            "(Bearer |Basic |gh[pousr]_|github_pat_|glpat-|hf_|AKIA)[A-Za-z0-9_.=+/-]{16,}",
            REG_EXTENDED);
    learn_assignments(&self, environ);
    learn_assignments(&self, build->options->sets.items);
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
        learn_assignments(&self, ((const pb_component_step *)(*step)->detail)->env.items);
    PB_EACH (step, build->steps)
        if ((*step)->kind->judges)
            learn_assignments(&self, ((const pb_check_step *)(*step)->detail)->env.items);
    mask(&self, report);
}
