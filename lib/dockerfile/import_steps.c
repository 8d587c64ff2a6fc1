/* RUN, COPY and ADD become components, each of which needs the one before. */
#include "dockerfile/importing.h"

#include "core/path.h"

const char *pb_importing_quote(pb_importing *self, const char *word)
{
    return pb_pool_own(self->pool, pb_shell_quote(word));
}

static json_t *environment(pb_importing *self)
{
    json_t *env = json_object();
    PB_EACH (variable, self->variables)
        if (variable->origin != PB_FROM_BASE && pb_only(variable->name, PB_ALNUM "_"))
            pb_json_set_text(env, variable->name, variable->value.template);
    return env;
}

/* Returns whether the instruction joins the last component. */
bool pb_importing_open(pb_importing *self)
{
    if (self->component && self->component_line >= self->first_in_tmp &&
        self->at->line <= self->last_in_tmp)
        return true;
    json_t *components = pb_json_member(self->recipe, "components", json_object()),
           *env = environment(self);
    json_t *component =
        json_pack("{s:s*}", "needs", self->component ? TEXT("line%d", self->component_line) : NULL);
    if (!json_object_size(env))
        json_decref(env);
    else
        json_object_set_new(component, "env", env);
    if (self->shell.count)
        json_object_set_new(component, "shell", pb_json_from_strings(&self->shell));
    self->component_line = self->at->line;
    json_object_set_new(components, TEXT("line%d", self->at->line), self->component = component);
    return false;
}

/* Returns where the commands find it. */
const char *pb_importing_source(pb_importing *self, json_t *source)
{
    json_t *sources = pb_json_member(self->component, "source", json_array());
    json_array_append_new(sources, source);
    pb_json_set_text(source, "to", TEXT("%zu", json_array_size(sources)));
    return TEXT("/primusbuild/build/line%d/%zu", self->component_line, json_array_size(sources));
}

void pb_importing_command(pb_importing *self, const char *command, bool is_joined)
{
    PB_AUTO(pb_buffer) text = {0};
    bool shares = self->at->line >= self->first_in_tmp && self->at->line <= self->last_in_tmp;
    const char *dir = pb_importing_quote(self, self->workdir);
    pb_buffer_printf(&text, "%s", shares ? "(\n" : "");
    PB_EACH (variable, self->variables)
        if (is_joined && variable->origin != PB_FROM_BASE &&
            pb_only(variable->name, PB_ALNUM "_") &&
            !pb_equal(pb_json_text(json_object_get(self->component, "env"), variable->name),
                      variable->value.template))
            pb_buffer_printf(&text, "export %s=%s\n", variable->name,
                             pb_importing_quote(self, variable->value.text));
    if (self->workdir_is_new || pb_path_within(self->workdir, "/tmp"))
        pb_buffer_printf(&text, "mkdir -p %s\n", dir);
    pb_buffer_printf(&text, "cd %s || exit\n%s%s", dir, command, shares ? "\n)" : "");
    self->workdir_is_new = false;
    json_array_append_new(pb_json_member(self->component, "run", json_array()),
                          json_string_nocheck(pb_value_of(self->pool, text.data).template));
}

void pb_importing_settle_workdir(pb_importing *self)
{
    if (self->workdir_is_new && !pb_path_within(self->workdir, "/tmp"))
        pb_importing_command(self, "true", pb_importing_open(self));
}

const char *pb_importing_path(pb_importing *self, const char *dir, const char *name)
{
    PB_AUTO_FREE char *path = pb_path_join(dir, name);
    PB_AUTO(pb_strings) parts = pb_split(path, "/");
    const char *clean = "/";
    PB_EACH (part, parts)
        if (!pb_equal(*part, "."))
            clean = pb_pool_own(self->pool, pb_equal(*part, "..") ? pb_path_parent(clean)
                                                                  : pb_path_join(clean, *part));
    return clean;
}

bool pb_script_mentions(const char *script, const char *programs)
{
    PB_AUTO(pb_strings) words = pb_split(script, " \t\n;&|()`\"'");
    PB_AUTO(pb_strings) names = pb_split(programs, " ");
    PB_EACH (word, words)
        if (pb_strings_has(&names, pb_path_name(*word)))
            return true;
    return false;
}

static void read_mounts(pb_importing *self, const pb_strings *flags)
{
    PB_EACH (flag, *flags) {
        PB_AUTO(pb_strings) fields = pb_split(pb_after(*flag, "mount=") ?: "", ",");
        const char *type = pb_env_get(&fields, "type"), *id = pb_env_get(&fields, "id");
        if (pb_equal(type, "secret") && id &&
            fields.count == 2U + (strstr(*flag, ",required") != NULL))
            json_array_append_new(pb_json_member(self->component, "secrets", json_array()),
                                  json_string(id));
        else if (!pb_equal(type, "cache") && !pb_after(*flag, "network="))
            pb_importing_note(self, true, "RUN --%s is left out", *flag);
    }
}

/* `rest` is <<NAME, the lines, and NAME. */
static void add_document(pb_buffer *script, const char *rest)
{
    const char *body = strchr(rest, '\n') + 1, *end = strrchr(rest, '\n');
    bool strips_tabs = pb_after(rest, "<<-"),
         is_program = pb_after(body + strspn(body, "\t"), "#!");
    if (is_program)
        pb_buffer_printf(script, "cat >/tmp/.script <<\\END_OF_THE_SCRIPT\n");
    for (const char *c = body; c < end; c++) {
        c += strips_tabs && c[-1] == '\n' ? strspn(c, "\t") : 0;
        pb_buffer_add(script, c, c < end);
    }
    if (is_program)
        pb_buffer_printf(script, "\nEND_OF_THE_SCRIPT\nchmod +x /tmp/.script && /tmp/.script");
}

/* A component has one shell, so a command that joins it may have to start its own. */
static const char *under_its_shell(pb_importing *self, const char *script)
{
    PB_AUTO_JSON json_t *own = pb_json_from_strings(&self->shell);
    if (!self->shell.count || json_equal(own, json_object_get(self->component, "shell")))
        return script;
    const char *words = "";
    PB_EACH (word, self->shell)
        words = TEXT("%s%s ", words, pb_importing_quote(self, *word));
    return TEXT("%s%s", words, pb_importing_quote(self, script));
}

void pb_importing_run(pb_importing *self)
{
    const char *rest = self->at->rest;
    PB_AUTO(pb_strings) flags = pb_importing_flags(self, &rest);
    PB_AUTO(pb_strings) words = {0};
    PB_AUTO(pb_buffer) script = {0};
    bool is_joined = pb_importing_open(self), is_array = pb_importing_array(rest, &words);
    read_mounts(self, &flags);
    PB_EACH (word, words)
        pb_buffer_printf(&script, "%s%s", script.size ? " " : "", pb_importing_quote(self, *word));
    if (pb_after(rest, "<<") && strcspn(rest, " ") > strcspn(rest, "\n"))
        add_document(&script, rest);
    else if (!is_array)
        pb_buffer_printf(&script, "%s", rest);
    const char *text = pb_importing_clones(self, pb_buffer_text(&script), !strchr(rest, '\n'));
    if (pb_script_mentions(text, "apt apt-get yum dnf microdnf zypper apk pip pip3 uv conda mamba "
                                 "micromamba curl wget git npm cargo go") &&
        !pb_strings_has(&flags, "network=none"))
        pb_json_set_text(self->component, "network", "true");
    if (pb_script_mentions(text, "chown useradd adduser") ||
        (self->user && !pb_equal(self->user, "root") && *self->user != '0'))
        pb_importing_note(
            self, false, "it runs as root, and its files belong to root unless it gets an `owner`");
    text = under_its_shell(self, text);
    for (const char *const *name = PB_ARGV("PREFIX", "JOBS", "MAX_JOBS"); *name; name++)
        if (strstr(text, *name) && !pb_variable_find(&self->variables, *name))
            text = TEXT("unset %s\n%s", *name, text);
    pb_importing_command(self, text, is_joined);
}
