/* Stages, and the image's settings. */
#include "dockerfile/dockerfile.h"

#include "core/progress.h"
#include "core/user_files.h"
#include "dockerfile/importing.h"
#include "oci/origin.h"
#include "sandbox/ids.h"
#include "source/url.h"

void pb_importing_note(pb_importing *self, bool changes_files, const char *format, ...)
{
    PB_FORMAT_ARGUMENTS(text, format);
    text[strcspn(text, "\r\n")] = '\0';
    const char *message = TEXT("%s:%d: %s: %s", self->path, self->at->line,
                               changes_files ? "not converted" : "warning", text);
    if (pb_strings_has(&self->messages, message))
        return;
    pb_strings_add(&self->messages, message);
    pb_buffer_printf(&self->notes, "# Line %d: %s.\n", self->at->line, text);
    self->is_incomplete |= changes_files;
}

pb_strings pb_importing_flags(pb_importing *self, const char **rest)
{
    pb_strings flags = {0};
    for (size_t length; pb_after(*rest, "--"); *rest += length + strspn(*rest + length, " \t")) {
        length = strcspn(*rest, " \t");
        pb_strings_add(&flags,
                       pb_importing_expand(self, TEXT("%.*s", (int)length - 2, *rest + 2)).text);
    }
    return flags;
}

bool pb_importing_array(const char *text, pb_strings *words)
{
    PB_AUTO_JSON json_t *array = *text == '[' ? json_loads(text, 0, NULL) : NULL;
    *words = pb_json_to_strings(array);
    return array;
}

static void read_command_line(pb_importing *self, const char *key)
{
    PB_AUTO(pb_strings) words = {0};
    if (!pb_importing_array(self->at->rest, &words)) {
        pb_strings_extend(&words, self->shell.count ? (const char *const *)self->shell.items
                                                    : PB_ARGV("/bin/sh", "-c"));
        pb_strings_add(&words, self->at->rest);
    }
    json_t *list = json_array();
    PB_EACH (word, words)
        json_array_append_new(list, json_string_nocheck(pb_value_of(self->pool, *word).template));
    json_object_set_new(self->recipe, key, list);
}

static void read_instruction(pb_importing *self)
{
    const char *verb = self->at->verb, *rest = self->at->rest;
    if (pb_equal(verb, "RUN")) {
        pb_importing_run(self);
    } else if (pb_equal(verb, "COPY") || pb_equal(verb, "ADD")) {
        pb_importing_copy(self);
    } else if (pb_equal(verb, "ARG")) {
        pb_importing_args(self, &self->variables);
    } else if (pb_equal(verb, "ENV")) {
        pb_importing_env(self);
    } else if (pb_equal(verb, "LABEL")) {
        pb_variables pairs = pb_importing_pairs(self);
        PB_EACH (pair, pairs)
            pb_json_set_text(pb_json_member(self->recipe, "labels", json_object()), pair->name,
                             pair->value.template);
    } else if (pb_equal(verb, "WORKDIR")) {
        pb_importing_settle_workdir(self);
        self->workdir =
            pb_importing_path(self, self->workdir, pb_importing_expand(self, rest).text);
        self->workdir_is_new = !pb_equal(self->workdir, "/");
        pb_json_set_text(self->recipe, "workdir", self->workdir);
    } else if (pb_equal(verb, "USER")) {
        pb_json_set_text(self->recipe, "user", self->user = pb_importing_expand(self, rest).text);
    } else if (pb_equal(verb, "SHELL")) {
        pb_strings_release(&self->shell);
        if (!pb_importing_array(rest, &self->shell))
            pb_importing_note(self, true, "SHELL takes a JSON array");
    } else if (pb_equal(verb, "CMD") || pb_equal(verb, "ENTRYPOINT")) {
        if (!(self->has_own_cmd |= *verb == 'C'))
            json_object_del(self->recipe, "cmd");
        read_command_line(self, *verb == 'C' ? "cmd" : "entrypoint");
    } else {
        PB_AUTO(pb_strings) idle = pb_split("EXPOSE VOLUME HEALTHCHECK STOPSIGNAL MAINTAINER", " ");
        pb_importing_note(self, !pb_strings_has(&idle, verb), "a recipe has no %s", verb);
    }
}

static int load_base(pb_importing *self, const char *name, pb_image *image)
{
    PB_AUTO(pb_store) store = {0};
    pb_origin origin = {.store = &store, .offline = self->options->offline};
    PB_TRY(pb_location_parse_base(self->pool, name, ".", &origin.location));
    if (origin.location.kind == PB_AT_SCRATCH)
        return 0;
    if (origin.location.kind == PB_AT_REGISTRY && origin.offline)
        return pb_fail("--offline was given");
    PB_TRY(pb_store_open(&store, self->options->cache_dir, pb_ids_mode()));
    PB_OWNED(pb_registry) * registry __attribute__((unused)) =
        pb_origin_connect(&origin, self->options->skip_tls_check);
    pb_digest digest;
    return pb_origin_resolve(&origin, &digest) ?: pb_origin_load(&origin, &digest, image);
}

/* Its variables and folder decide what the instructions mean. */
static void read_base(pb_importing *self, pb_value name)
{
    const char *transport = pb_after(name.text, "debian:") ? "docker://" : "";
    pb_json_set_text(self->recipe, "base", TEXT("%s%s", transport, pb_importing_plain(self, name)));
    PB_AUTO(pb_image) image = {0};
    if (load_base(self, TEXT("%s%s", transport, name.text), &image) < 0)
        pb_importing_note(self, false,
                          "the base is taken to set only PATH, since it cannot be read: %s",
                          pb_error_message());
    pb_error_clear();
    const json_t *settings = json_object_get(image.config, "config");
    PB_AUTO(pb_strings) env = pb_json_to_strings(json_object_get(settings, "Env"));
    if (!pb_env_get(&env, "PATH"))
        pb_env_set(&env, "PATH", PB_DEFAULT_PATH);
    PB_EACH (variable, env) {
        const char *key = TEXT("%.*s", (int)strcspn(*variable, "="), *variable);
        pb_variable_define(&self->variables, (pb_variable){key,
                                                           {TEXT("%s", pb_env_get(&env, key) ?: ""),
                                                            TEXT("${{ base.env.%s }}", key)}});
    }
    self->workdir =
        pb_pool_own(self->pool, pb_path_join("/", pb_json_text(settings, "WorkingDir") ?: ""));
    self->shell = pb_json_to_strings(json_object_get(settings, "Shell"));
}

/* The image's name, or with `alias` the stage's. */
static pb_value read_from(pb_importing *self, const pb_instruction *from, bool alias)
{
    const char *rest = from->rest;
    pb_strings flags = pb_importing_flags(self, &rest);
    pb_strings_release(&flags);
    PB_AUTO(pb_strings) words = pb_words_split(rest);
    pb_value value;
    size_t index = alias ? 2 : 0;
    pb_word_expand(self->pool, &self->global_args, words.count > index ? words.items[index] : "",
                   &self->expanded, &value);
    return value;
}

/* After the stages that it is built on. */
static void read_stage(pb_importing *self, const pb_instructions *all, const pb_instruction *from)
{
    pb_value name = read_from(self, from, false);
    const pb_instruction *parent = NULL;
    for (const pb_instruction *one = all->items; one < from; one++)
        if (pb_equal(one->verb, "FROM") && *name.text &&
            strcasecmp(read_from(self, one, true).text, name.text) == 0)
            parent = one;
    self->at = from;
    if (parent)
        read_stage(self, all, parent);
    else
        read_base(self, name);
    self->has_own_cmd = false;
    for (from++; from < all->items + all->count && !pb_equal(from->verb, "FROM"); from++) {
        self->at = from;
        read_instruction(self);
    }
}

static int read_all(pb_importing *self, const pb_instructions *all)
{
    const pb_instruction *last_stage = NULL;
    bool in_tmp = false;
    PB_AUTO(pb_strings) tmp_variables = {0};
    static const char *const platform[][2] = {
        {"ARCH", PB_ARCHITECTURE}, {"OS", "linux"}, {"PLATFORM", "linux/" PB_ARCHITECTURE}};
    for (size_t i = 0; i < 2 * PB_COUNT(platform); i++)
        pb_variable_define(
            &self->global_args,
            (pb_variable){TEXT("%s%s", i % 2 ? "BUILD" : "TARGET", platform[i / 2][0]),
                          pb_value_of(self->pool, platform[i / 2][1]), PB_FROM_ARG});
    PB_EACH (one, *all) {
        self->at = one;
        if (pb_equal(one->verb, "FROM"))
            last_stage = one;
        else if (!last_stage && pb_equal(one->verb, "ARG"))
            pb_importing_args(self, &self->global_args);
        else if (!last_stage)
            return pb_fail_at(((pb_position){self->path, one->line, 1}),
                              "only ARG comes before FROM");
        bool names_tmp = strstr(one->rest, "/tmp");
        PB_EACH (name, tmp_variables)
            names_tmp |=
                strstr(one->rest, TEXT("$%s", *name)) || strstr(one->rest, TEXT("${%s", *name));
        bool defines = pb_equal(one->verb, "ARG") || pb_equal(one->verb, "ENV");
        PB_AUTO(pb_strings) words = pb_words_split(names_tmp && defines ? one->rest : "");
        PB_EACH (word, words)
            pb_strings_take(&tmp_variables, pb_copy_n(*word, strcspn(*word, "=")));
        in_tmp = pb_equal(one->verb, "WORKDIR") && strchr("/$", *one->rest) ? names_tmp : in_tmp;
        if (names_tmp || in_tmp) {
            self->first_in_tmp = self->first_in_tmp ?: one->line;
            self->last_in_tmp = one->line;
        }
    }
    if (!last_stage)
        return pb_fail_usage("%s has no FROM", self->path);
    read_stage(self, all, last_stage);
    if (self->expanded > PB_EXPANSION_LIMIT)
        return pb_fail_usage("the variables of %s expand past the limit of 16 MiB", self->path);
    pb_importing_settle_workdir(self);
    PB_EACH (variable, self->variables)
        if (variable->origin == PB_FROM_ENV)
            pb_json_set_text(pb_json_member(self->recipe, "env", json_object()), variable->name,
                             variable->value.template);
    PB_AUTO(pb_strings) archs = {0};
    pb_arch_list_spell(&self->arch, "all", &archs);
    json_object_set_new(self->recipe, "gpu",
                        json_pack("{s:o}", "arch", pb_json_from_strings(&archs)));
    if (!archs.count)
        json_object_del(self->recipe, "gpu");
    return 0;
}

static void pb_importing_release(pb_importing *self)
{
    free(self->global_args.items);
    free(self->variables.items);
    pb_strings_release(&self->shell);
    pb_arch_list_release(&self->arch);
    json_decref(self->recipe);
    pb_buffer_release(&self->notes);
    pb_strings_release(&self->messages);
    free(self->clones.items);
    pb_pool_free(self->pool);
}

static int import(const pb_build_options *options, const char *path, const char *context,
                  pb_strings *kept_clones)
{
    size_t kept = kept_clones->count;
    PB_AUTO(pb_importing)
    self = {options, pb_pool_new(), path,
            .recipe = json_pack("{s:s, s:{}, s:s, s:{}, s:[s, s]}", "recipe", "1", "vars", "base",
                                "", "gpu", "shell", "/bin/sh", "-c")};
    self.kept_clones = kept_clones;
    self.context = context ?: pb_pool_own(self.pool, pb_path_parent(path));
    pb_instructions *all = PB_POOL_NEW(self.pool, pb_instructions);
    pb_pool_own_field(self.pool, &all->items);
    PB_TRY(pb_instructions_read(self.pool, path, all));
    PB_TRY(read_all(&self, all));
    if (kept_clones->count > kept)
        return import(options, path, context, kept_clones);
    PB_EACH (message, self.messages)
        pb_say("%s", *message);
    PB_AUTO_FREE char *yaml = pb_yaml_from_json(self.recipe);
    pb_buffer_printf(&self.notes, "%s", yaml);
    PB_TRY(pb_user_file_replace(options->recipe, self.notes.data, self.notes.size));
    const pb_recipe *unused;
    PB_TRY(pb_recipe_load(self.pool, options->recipe, options->data_dir, &(pb_strings){0}, NULL,
                          &unused));
    return self.is_incomplete;
}

int pb_dockerfile_import(const pb_build_options *options, const char *path, const char *context)
{
    PB_AUTO(pb_strings) kept_clones = {0};
    if (pb_file_exists(options->recipe))
        return pb_fail_usage("%s exists; name another file with --recipe", options->recipe);
    return import(options, path, context, &kept_clones);
}
