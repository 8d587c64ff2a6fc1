/* Reads a stage, after its base and the stages that it is built on. */
#include "dockerfile/importing.h"

#include "oci/origin.h"
#include "sandbox/ids.h"

static void read_shell(pb_importing *self)
{
    if (!self->at->is_json || !self->at->words.count)
        return (void)pb_fail("SHELL takes a JSON list, as in [\"bash\", \"-c\"]"),
               pb_importing_stop(self);
    pb_strings_release(&self->chain->shell);
    pb_strings_extend(&self->chain->shell, (const char *const *)self->at->words.items);
}

static void read_command_line(pb_importing *self)
{
    pb_import_chain *chain = self->chain;
    bool is_cmd = pb_equal(self->at->keyword, "CMD");
    if (!(chain->has_own_cmd |= is_cmd))
        json_object_del(chain->settings, "cmd");
    PB_AUTO(pb_strings) words = {0};
    if (!self->at->is_json)
        pb_strings_extend(&words, chain->shell.count ? (const char *const *)chain->shell.items
                                                     : PB_ARGV("/bin/sh", "-c"));
    pb_strings_extend(&words, self->at->is_json ? (const char *const *)self->at->words.items
                                                : PB_ARGV(self->at->rest));
    json_t *list = json_array();
    PB_EACH (word, words)
        json_array_append_new(list, json_string(LITERAL(*word)));
    json_object_set_new(chain->settings, is_cmd ? "cmd" : "entrypoint", list);
}

static void read_workdir(pb_importing *self)
{
    pb_import_chain *chain = self->chain;
    const char *name = pb_importing_text(self, self->at->rest);
    chain->workdir = pb_importing_path(self, chain->workdir, name);
    pb_json_set_text(chain->settings, "workdir", LITERAL(chain->workdir));
    if (pb_equal(chain->workdir, "/") || !pb_importing_has_shell(self))
        return;
    pb_import_step *step = pb_import_step_new(self);
    const char *folder = TEXT("%s%s", chain->root, chain->workdir);
    step->joins_next = true;
    step->names_tmp = pb_path_within(folder, "/tmp") && !pb_equal(folder, "/tmp");
    pb_import_step_run(
        self, step, "docker_folder %s %s", WORD(folder),
        WORD(pb_importing_is_root(self) ? "" : pb_importing_owner(self, chain->user)));
    PB_PUSH(chain->steps, step);
}

static void read_instruction(pb_importing *self)
{
    pb_import_chain *chain = self->chain;
    const char *keyword = self->at->keyword;
    if (!self->at->words.count && !pb_is_among(keyword, "CMD ENTRYPOINT"))
        return (void)pb_fail("%s needs an argument", keyword), pb_importing_stop(self);
    if (self->at->flags.count && !pb_is_among(keyword, "RUN COPY ADD HEALTHCHECK"))
        return pb_importing_note(self, true, "%s --%s is left out", keyword,
                                 *self->at->flags.items);
    if (pb_equal(keyword, "RUN")) {
        pb_importing_run(self);
    } else if (pb_is_among(keyword, "COPY ADD")) {
        pb_importing_copy(self);
    } else if (pb_equal(keyword, "ARG")) {
        pb_importing_args(self, &chain->variables);
    } else if (pb_equal(keyword, "ENV")) {
        pb_importing_env(self);
    } else if (pb_equal(keyword, "LABEL")) {
        pb_importing_labels(self);
    } else if (pb_equal(keyword, "WORKDIR")) {
        read_workdir(self);
    } else if (pb_equal(keyword, "USER")) {
        chain->user = pb_importing_text(self, self->at->rest);
        pb_json_set_text(chain->settings, "user", LITERAL(chain->user));
    } else if (pb_equal(keyword, "SHELL")) {
        read_shell(self);
        if (!chain->name)
            pb_importing_note(self, false,
                              "commands get this SHELL, but the image's config does not");
    } else if (pb_is_among(keyword, "CMD ENTRYPOINT")) {
        read_command_line(self);
    } else if (pb_equal(keyword, "ONBUILD") && chain->current != chain->stage) {
        pb_strings_add(&chain->triggers, self->at->rest);
    } else if (!chain->name) {
        pb_importing_note(self, false, "a recipe has no %s", keyword);
    }
}

/* ONBUILD triggers are reported at the line of FROM. */
static void read_triggers(pb_importing *self)
{
    const pb_dockerfile_instruction *from = self->at;
    PB_AUTO(pb_strings) triggers = self->chain->triggers;
    self->chain->triggers = (pb_strings){0};
    PB_EACH (trigger, triggers) {
        pb_dockerfile file;
        if (pb_dockerfile_parse(self->pool, "ONBUILD", &(pb_buffer){*trigger, strlen(*trigger)},
                                &file) < 0)
            return (void)pb_fail("an ONBUILD of its base is malformed: %s",
                                 TEXT("%s", pb_error_message())),
                   pb_importing_stop(self);
        PB_EACH (one, file.instructions) {
            one->at = from->at;
            self->at = one;
            read_instruction(self);
        }
        self->at = from;
    }
}

const char *pb_importing_transport(const char *base)
{
    return pb_after(base, "debian:") ? "docker://" : "";
}

static int load_base(pb_importing *self, const char *name, pb_image *image)
{
    PB_AUTO(pb_store) store = {0};
    pb_origin origin = {
        .store = &store, .offline = self->options->offline, .platform = PB_HOST_PLATFORM};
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

static const json_t *settings_of(pb_importing *self, const char *name)
{
    json_t *bases = self->findings->bases;
    if (!json_object_get(bases, name)) {
        PB_AUTO(pb_image) image = {0};
        if (load_base(self, TEXT("%s%s", pb_importing_transport(name), name), &image) < 0)
            pb_json_set_text(bases, name, pb_error_message());
        else
            json_object_set(bases, name, json_object_get(image.config, "config") ?: json_null());
        pb_error_clear();
    }
    if (pb_json_text(bases, name))
        pb_importing_note(self, false,
                          "the base is taken to set only PATH, since it cannot be read: %s",
                          pb_json_text(bases, name));
    return json_object_get(bases, name);
}

/* Reads the base's config, on which the meaning of the instructions depends. */
static void read_base(pb_importing *self, const char *name)
{
    pb_import_chain *chain = self->chain;
    const json_t *settings = settings_of(self, name);
    PB_AUTO(pb_strings) env = pb_json_to_strings(json_object_get(settings, "Env"));
    if (!pb_env_get(&env, "PATH"))
        pb_env_set(&env, "PATH", PB_DEFAULT_PATH);
    PB_EACH (variable, env) {
        const char *key = TEXT("%.*s", (int)strcspn(*variable, "="), *variable);
        pb_value value = pb_value_of(self, pb_env_get(&env, key) ?: "");
        if (!*chain->root && pb_is_variable_name(key))
            value.template = TEXT("${{ base.env.%s }}", key);
        pb_variable_define(&chain->env, (pb_variable){key, value, true});
    }
    chain->workdir = pb_importing_path(self, "/", pb_json_text(settings, "WorkingDir") ?: "");
    chain->user = pb_json_text(settings, "User");
    chain->shell = pb_json_to_strings(json_object_get(settings, "Shell"));
    chain->triggers = pb_json_to_strings(json_object_get(settings, "OnBuild"));
    if (chain->triggers.count && !chain->name)
        pb_importing_note(
            self, false, "the base's ONBUILD is carried out, but also stays in the image's config");
}

static void read_stage(pb_importing *self, const pb_import_stage *stage)
{
    if (stage->parent)
        read_stage(self, stage->parent);
    self->at = stage->from;
    self->chain->current = stage;
    self->chain->has_own_cmd = false;
    PB_EACH (flag, self->at->flags) {
        const char *text =
            pb_importing_freeze(self, pb_importing_expand_with(self, &self->global_args, *flag));
        if (!pb_is_among(text, TEXT("platform= platform=%s platform=%s", PB_HOST_PLATFORM->cpu,
                                    PB_HOST_PLATFORM->name)))
            pb_importing_note(self, true, "FROM --%s is left out", text);
    }
    if (!stage->parent)
        read_base(self, stage->base.text);
    /* An ARG hides an ENV only until its stage ends. */
    PB_EACH (variable, self->chain->env)
        pb_variable_define(&self->chain->variables, *variable);
    read_triggers(self);
    for (const pb_dockerfile_instruction *one = stage->from + 1; one < stage->end && !self->error;
         one++) {
        self->at = one;
        read_instruction(self);
    }
}

pb_import_chain *pb_importing_chain(pb_importing *self, const pb_import_stage *stage,
                                    const char *name)
{
    pb_import_chain *outer = self->chain, *chain = PB_POOL_NEW(self->pool, pb_import_chain);
    const pb_dockerfile_instruction *at = self->at;
    *chain = (pb_import_chain){stage, .name = name};
    chain->root = name && pb_equal(stage->base.text, "scratch") ? "/.stage" : "";
    json_t **maps[] = {&chain->settings, &chain->artifacts, &chain->scripts, &chain->requirements,
                       &chain->caches};
    for (size_t i = 0; i < PB_COUNT(maps); i++)
        *maps[i] = pb_importing_own(self, json_object());
    PB_PUSH(self->chains, self->chain = chain);
    read_stage(self, stage);
    pb_importing_end_clone(self);
    self->chain = outer;
    self->at = at;
    return chain;
}
