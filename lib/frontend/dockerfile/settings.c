/* The instructions that only change the image's config, or the variables. */
#include "core/progress.h"
#include "frontend/dockerfile/lowering.h"
#include "frontend/dockerfile/proxies.h"

#include "frontend/dockerfile/expand.h"

#include <ctype.h>
#include <signal.h>

enum { LARGEST_PORT = 65535 };

/* JSON holds only UTF-8, and nothing may be dropped in silence. */
static int put_text(json_t *object, const char *key, const char *value)
{
    return json_object_set_new(object, key, json_string(value)) < 0
               ? pb_fail_usage("this text is not UTF-8; save the file in that encoding")
               : 0;
}

int pb_lowering_argument(pb_lowering *self, const char *word, pb_strings *env, const char **name,
                         const char **value)
{
    const char *written = pb_build_text(self->build, "%.*s", (int)strcspn(word, "="), word);
    PB_TRY(pb_lowering_expand(self, env, written, name));
    if (!**name)
        return pb_fail_usage("ARG needs a name");
    pb_strings_add(&self->declared, *name);
    *value = pb_env_get(&self->arguments, *name);
    if (!*value && strchr(word, '='))
        PB_TRY(pb_lowering_expand(self, env, strchr(word, '=') + 1, value));
    else if (!*value && env != &self->globals)
        *value = pb_env_get(&self->globals, *name);
    if (*value)
        pb_env_set(env, *name, *value);
    return 0;
}

void pb_lowering_warn_of_unused_arguments(pb_lowering *self)
{
    /* An ARG in a stage that is skipped counts too. */
    PB_EACH (line, self->file.instructions)
        PB_EACH (word, line->words)
            if (pb_equal(line->keyword, "ARG"))
                pb_strings_take(&self->declared, pb_copy_n(*word, strcspn(*word, "=")));
    PB_AUTO(pb_strings) proxies = pb_proxies_of(&self->arguments);
    PB_EACH (given, self->arguments) {
        PB_AUTO_FREE char *name = pb_copy_n(*given, strcspn(*given, "="));
        if (pb_strings_has(&self->declared, name) || pb_env_get(&self->globals, name) ||
            pb_env_get(&proxies, name) || pb_after(name, "BUILDKIT_") ||
            pb_equal(name, "SOURCE_DATE_EPOCH"))
            continue;
        pb_suggestion suggestion = {.word = name};
        PB_EACH (declared, self->declared)
            pb_suggestion_offer(&suggestion, *declared);
        pb_say("%s: warning: --build-arg %s has no effect, since no ARG has that name", self->path,
               name);
        if (suggestion.best)
            pb_say("  did you mean %s?", suggestion.best);
    }
}

int pb_lower_arg(pb_lowering *self, pb_stage *stage, const pb_line *line)
{
    PB_AUTO(pb_buffer) shown = {0};
    PB_EACH (word, line->words) {
        const char *name, *value;
        PB_TRY(pb_lowering_argument(self, *word, &stage->env, &name, &value));
        pb_buffer_printf(&shown, " %s%s%s", name, value ? "=" : "", value ?: "");
        if (value)
            pb_strings_addf(&stage->arguments, "%s=%s", name, value);
    }
    pb_stage_commit(stage, NULL, "ARG%s", shown.data);
    return 0;
}

/* All words see the variables as they were before the instruction. */
static int expand_pairs(pb_lowering *self, pb_stage *stage, const pb_line *line, pb_strings *words)
{
    PB_AUTO(pb_buffer) shown = {0};
    PB_EACH (word, line->words) {
        const char *text;
        PB_TRY(pb_lowering_expand(self, &stage->env, *word, &text));
        if (words->count % 2 == 0 && !**word)
            return pb_fail_usage("%s needs a name before each \"=\"", line->keyword);
        pb_buffer_printf(&shown, "%c%s", words->count % 2 ? '=' : ' ', text);
        pb_strings_add(words, text);
    }
    pb_stage_commit(stage, NULL, "%s%s", line->keyword, shown.data);
    return 0;
}

int pb_lower_env(pb_lowering *self, pb_stage *stage, const pb_line *line)
{
    PB_AUTO(pb_strings) words = {0};
    PB_AUTO(pb_strings) env = pb_json_to_strings(json_object_get(pb_stage_settings(stage), "Env"));
    PB_AUTO_JSON json_t *trial = json_object();
    PB_TRY(expand_pairs(self, stage, line, &words));
    for (size_t i = 0; i + 1 < words.count; i += 2) {
        PB_TRY(put_text(trial, words.items[i], words.items[i + 1]));
        pb_env_set(&stage->env, words.items[i], words.items[i + 1]);
        pb_env_set(&env, words.items[i], words.items[i + 1]);
    }
    json_object_set_new(pb_stage_settings(stage), "Env", pb_json_from_strings(&env));
    return 0;
}

int pb_lower_label(pb_lowering *self, pb_stage *stage, const pb_line *line)
{
    PB_AUTO(pb_strings) words = {0};
    PB_TRY(expand_pairs(self, stage, line, &words));
    json_t *labels = pb_json_member(pb_stage_settings(stage), "Labels", json_object());
    for (size_t i = 0; i + 1 < words.count; i += 2)
        PB_TRY(put_text(labels, words.items[i], words.items[i + 1]));
    return 0;
}

int pb_lower_user(pb_lowering *self, pb_stage *stage, const pb_line *line)
{
    const char *user;
    PB_TRY(pb_lowering_expand(self, &stage->env, line->words.items[0], &user));
    pb_stage_commit(stage, NULL, "USER %s", user);
    return put_text(pb_stage_settings(stage), "User", user);
}

static void commit_list(pb_stage *stage, const pb_line *line, const pb_strings *words,
                        bool are_quoted)
{
    PB_AUTO(pb_buffer) shown = {0};
    PB_EACH (word, *words) {
        PB_AUTO_JSON json_t *text = json_string(*word);
        PB_AUTO_FREE char *quoted = are_quoted ? json_dumps(text, JSON_ENCODE_ANY) : NULL;
        pb_buffer_printf(&shown, "%s%s", word == words->items ? "" : " ", quoted ?: *word);
    }
    pb_stage_commit(stage, NULL, "%s [%s]", line->keyword, pb_buffer_text(&shown));
}

static int put_list(json_t *object, const char *key, const pb_strings *words)
{
    PB_AUTO_JSON json_t *trial = json_object();
    PB_EACH (word, *words)
        PB_TRY(put_text(trial, key, *word));
    if (words->count)
        json_object_set_new(object, key, pb_json_from_strings(words));
    else
        json_object_del(object, key);
    return 0;
}

int pb_lower_command(pb_lowering *self, pb_stage *stage, const pb_line *line)
{
    PB_AUTO(pb_strings)
    words = line->is_json ? (pb_strings){0}
                          : pb_stage_shell(stage, line->words.count ? line->words.items[0] : "");
    if (line->is_json)
        pb_strings_extend(&words, (const char *const *)line->words.items);
    bool is_entrypoint = pb_equal(line->keyword, "ENTRYPOINT");
    /* The base's command was meant for the base's entrypoint. */
    if (is_entrypoint && !stage->has_own_command)
        json_object_del(pb_stage_settings(stage), "Cmd");
    if (!is_entrypoint)
        json_object_set_new(pb_stage_settings(stage), "ArgsEscaped", json_true());
    stage->has_own_command |= !is_entrypoint;
    commit_list(stage, line, &words, true);
    return put_list(pb_stage_settings(stage), is_entrypoint ? "Entrypoint" : "Cmd", &words);
}

int pb_lower_shell(pb_lowering *self, pb_stage *stage, const pb_line *line)
{
    if (!line->is_json)
        return pb_fail_usage("SHELL takes a JSON list, as in SHELL [\"/bin/bash\", \"-c\"]");
    commit_list(stage, line, &line->words, false);
    return put_list(pb_stage_settings(stage), "Shell", &line->words);
}

/* A port may be written as for `docker run -p`, and then only its last part counts. */
static int add_ports(json_t *ports, const char *text)
{
    const char *range = strrchr(text, ':') ? strrchr(text, ':') + 1 : text;
    char *end;
    unsigned long first = strtoul(range, &end, 10), last = first;
    if (*end == '-' && isdigit((unsigned char)end[1]))
        last = strtoul(end + 1, &end, 10);
    const char *protocol = !*end || pb_equal(end, "/") || strcasecmp(end, "/tcp") == 0 ? "tcp"
                           : strcasecmp(end, "/udp") == 0                              ? "udp"
                           : strcasecmp(end, "/sctp") == 0                             ? "sctp"
                                                                                       : NULL;
    if (!isdigit((unsigned char)*range) || !protocol || first > last || last > LARGEST_PORT)
        return pb_fail_usage("\"%s\" is no port; write 80, 53/udp or 8000-8010", text);
    for (; first <= last; first++) {
        PB_AUTO_FREE char *name = pb_format("%lu/%s", first, protocol);
        json_object_set_new(ports, name, json_object());
    }
    return 0;
}

int pb_lower_expose(pb_lowering *self, pb_stage *stage, const pb_line *line)
{
    PB_AUTO(pb_strings) words = {0};
    PB_AUTO(pb_strings) written = {0};
    PB_AUTO(pb_strings) shown = {0};
    pb_strings_extend(&written, (const char *const *)line->words.items);
    pb_strings_sort(&written);
    PB_EACH (word, written)
        PB_TRY(pb_expand_words(&(pb_expansion){self->file.escape, &stage->env}, *word, &words));
    PB_AUTO_JSON json_t *ports = json_object();
    PB_EACH (word, words)
        PB_TRY(add_ports(ports, *word));
    for (void *port = json_object_iter(ports); port; port = json_object_iter_next(ports, port))
        pb_strings_add(&shown, json_object_iter_key(port));
    json_object_update(pb_json_member(pb_stage_settings(stage), "ExposedPorts", json_object()),
                       ports);
    commit_list(stage, line, &shown, false);
    return 0;
}

int pb_lower_volume(pb_lowering *self, pb_stage *stage, const pb_line *line)
{
    PB_AUTO(pb_strings) paths = {0};
    json_t *volumes = pb_json_member(pb_stage_settings(stage), "Volumes", json_object());
    PB_EACH (word, line->words) {
        const char *path;
        PB_TRY(pb_lowering_expand(self, &stage->env, pb_trim(*word), &path));
        if (!*path || json_object_set_new(volumes, path, json_object()) < 0)
            return pb_fail_usage("a volume needs a path, in UTF-8");
        pb_strings_add(&paths, path);
    }
    commit_list(stage, line, &paths, false);
    return 0;
}

static bool is_signal(const char *text)
{
    const char *name = strncasecmp(text, "SIG", strlen("SIG")) ? text : text + strlen("SIG");
    for (int number = 1; number < NSIG; number++)
        if (sigabbrev_np(number) && strcasecmp(sigabbrev_np(number), name) == 0)
            return true;
    return (pb_only(text, PB_DIGITS) && strtol(text, NULL, 10)) ||
           strncasecmp(name, "RTM", strlen("RTM")) == 0 || strcasecmp(name, "IO") == 0;
}

int pb_lower_stop_signal(pb_lowering *self, pb_stage *stage, const pb_line *line)
{
    const char *signal;
    PB_TRY(pb_lowering_expand(self, &stage->env, line->words.items[0], &signal));
    if (!is_signal(signal))
        return pb_fail_usage("\"%s\" is no signal; write SIGTERM or 15", signal);
    pb_stage_commit(stage, NULL, "STOPSIGNAL %s", signal);
    return put_text(pb_stage_settings(stage), "StopSignal", signal);
}

int pb_lower_maintainer(pb_lowering *self, pb_stage *stage, const pb_line *line)
{
    pb_stage_commit(stage, NULL, "MAINTAINER %s", line->words.items[0]);
    return put_text(stage->config, "author", line->words.items[0]);
}

int pb_lower_onbuild(pb_lowering *self, pb_stage *stage, const pb_line *line)
{
    size_t length = strcspn(line->rest, " \t\n");
    for (const char *const *keyword = PB_ARGV("ONBUILD", "FROM", "MAINTAINER", ""); *keyword;
         keyword++)
        if (length == strlen(*keyword) && strncasecmp(line->rest, *keyword, length) == 0)
            return pb_fail_usage(
                "ONBUILD takes an instruction other than ONBUILD, FROM and MAINTAINER");
    return json_array_append_new(pb_json_member(pb_stage_settings(stage), "OnBuild", json_array()),
                                 json_string(line->rest)) < 0
               ? pb_fail_usage("this text is not UTF-8; save the file in that encoding")
               : 0;
}
