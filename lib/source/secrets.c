#include "source/secrets.h"

#include "source/url.h"

#include <fnmatch.h>

#define SECRET_WORDS                                                                               \
    "KEY|SECRET|TOKEN|PASSWORD|PASSWD|PASSPHRASE|AUTH|CREDENTIAL|PRIVATE|LICENSE|WEBHOOK"

enum { SHORTEST_SECRET = 6 };

bool pb_is_secret_name(const char *name)
{
    static const char *const harmless[] = {"tokenizer",  "_pkey",      "max_tokens",
                                           "max-tokens", "num_tokens", "num-tokens"};
    PB_AUTO_FREE char *rest = pb_copy(name);
    for (size_t i = 0; i < PB_COUNT(harmless); i++)
        for (char *found; (found = strcasestr(rest, harmless[i]));)
            memset(found, '_', strlen(harmless[i]));
    PB_AUTO(pb_strings) words = pb_split(SECRET_WORDS, "|");
    PB_EACH (word, words)
        if (strcasestr(rest, *word))
            return true;
    return fnmatch("*[-_.]@(PASS|PWD|PAT)", name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

void pb_masker_learn(pb_masker *self, const char *name, const char *value)
{
    if (!pb_is_secret_name(name))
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

void pb_masker_learn_env(pb_masker *self, char *const *entries)
{
    for (; entries && *entries; entries++) {
        PB_AUTO_FREE char *name = pb_copy_n(*entries, strcspn(*entries, "="));
        pb_masker_learn(self, name, strchr(*entries, '=') ? strchr(*entries, '=') + 1 : "");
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

char *pb_mask(pb_masker *self, const char *plain)
{
    if (!self->ready) {
        regcomp(&self->assignment,
                "(((" SECRET_WORDS
                ")S?(_[A-Z_]*)?|authorization|signature|sig)=[\"']?)[^[:space:]\"'&]+",
                REG_EXTENDED | REG_ICASE);
        regcomp(&self->token,
                "(Bearer |Basic |gh[pousr]_|github_pat_|glpat-|hf_|AKIA)[A-Za-z0-9_.=+/-]{16,}",
                REG_EXTENDED);
        self->ready = true;
    }
    char *text = pb_url_redact_words(plain);
    PB_EACH (secret, self->values)
        if (strstr(text, *secret))
            replace_value(&text, *secret);
    replace_matches(&text, &self->token);
    replace_matches(&text, &self->assignment);
    return text;
}

void pb_masker_release(pb_masker *self)
{
    if (self->ready) {
        regfree(&self->assignment);
        regfree(&self->token);
    }
    pb_strings_release(&self->values);
}
