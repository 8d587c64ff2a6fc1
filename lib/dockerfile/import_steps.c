/* RUN, COPY and ADD become components, each of which needs the one before. */
#include "dockerfile/importing.h"

#include "core/file.h"

#include <glob.h>

#define TEXT(...) pb_importing_text(self, __VA_ARGS__)

static const char *quoted(pb_importing *self, const char *word)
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
static bool open_component(pb_importing *self)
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
static const char *add_source(pb_importing *self, json_t *source)
{
    json_t *sources = pb_json_member(self->component, "source", json_array());
    json_array_append_new(sources, source);
    pb_json_set_text(source, "to", TEXT("%zu", json_array_size(sources)));
    return TEXT("/primusbuild/build/line%d/%zu", self->component_line, json_array_size(sources));
}

static void add_command(pb_importing *self, const char *command, bool is_joined)
{
    PB_AUTO(pb_buffer) text = {0};
    bool shares = self->at->line >= self->first_in_tmp && self->at->line <= self->last_in_tmp;
    const char *dir = quoted(self, self->workdir);
    pb_buffer_printf(&text, "%s", shares ? "(\n" : "");
    PB_EACH (variable, self->variables)
        if (is_joined && variable->origin != PB_FROM_BASE &&
            pb_only(variable->name, PB_ALNUM "_") &&
            !pb_equal(pb_json_text(json_object_get(self->component, "env"), variable->name),
                      variable->value.template))
            pb_buffer_printf(&text, "export %s=%s\n", variable->name,
                             quoted(self, variable->value.text));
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
        add_command(self, "true", open_component(self));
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

static void set_ref(pb_importing *self, pb_value ref)
{
    bool is_commit = pb_only(ref.text, PB_HEX) && strlen(ref.text) >= 7;
    json_object_del(self->clone, is_commit ? "ref" : "commit");
    pb_json_set_text(self->clone, is_commit ? "commit" : "ref",
                     pb_after(ref.text, "origin/") ?: pb_importing_plain(self, ref));
}

/* Returns the command that takes its place, or NULL if it has a flag that is not known. */
static const char *convert_clone(pb_importing *self, const pb_value *words, size_t count,
                                 const char *dir)
{
    PB_AUTO(pb_strings)
    idle = pb_split(
        "-q --quiet --single-branch --no-tags --shallow-submodules --progress -n --no-checkout",
        " ");
    pb_value operands[2] = {0}, ref = {0};
    bool submodules = false;
    for (size_t i = 0, found = 0; i < count; i++) {
        const char *word = words[i].text;
        if ((pb_equal(word, "-b") || pb_equal(word, "--branch")) && i + 1 < count)
            ref = words[++i];
        else if (pb_after(word, "--branch="))
            ref = (pb_value){pb_after(word, "--branch="), pb_after(words[i].template, "--branch=")
                                                              ?: pb_after(word, "--branch=")};
        else if (pb_equal(word, "--depth") || pb_equal(word, "-j") || pb_equal(word, "--jobs"))
            i++;
        else if (pb_equal(word, "--recursive") || pb_equal(word, "--recurse-submodules"))
            submodules = true;
        else if (*word != '-' && found < 2)
            operands[found++] = words[i];
        else if (!pb_strings_has(&idle, word) && !pb_after(word, "--depth=") &&
                 !pb_after(word, "--filter="))
            return NULL;
    }
    if (!operands[0].text || !strchr(operands[0].text, ':'))
        return NULL;
    const char *name = pb_path_name(pb_importing_path(self, "/", operands[0].text));
    name = operands[1].text
               ?: TEXT("%.*s", (int)(strlen(name) - (pb_ends_with(name, ".git") ? 4 : 0)), name);
    self->clone = json_pack("{s:s*, s:s*}", "git", pb_importing_plain(self, operands[0]),
                            "submodules", submodules ? NULL : "false");
    self->clone_dir = pb_importing_path(self, dir, name);
    if (ref.text)
        set_ref(self, ref);
    return TEXT("mkdir -p %s && cp -RP %s/. %s", quoted(self, name), add_source(self, self->clone),
                quoted(self, name));
}

/* The same for a git command on the last clone; "" if its source now does the work. */
static const char *convert_git(pb_importing *self, const pb_value *words, size_t count,
                               const char *dir)
{
    if (count > 2 && pb_equal(words[0].text, "-C"))
        return convert_git(self, words + 2, count - 2, pb_importing_path(self, dir, words[1].text));
    if (pb_equal(words[0].text, "clone"))
        return convert_clone(self, words + 1, count - 1, dir);
    if (!self->clone_dir || !pb_path_within(dir, self->clone_dir) ||
        pb_equal(words[0].text, "apply") || (count > 1 && pb_equal(words[1].text, "--global")))
        return NULL;
    size_t operand = 1;
    while (operand < count &&
           (pb_equal(words[operand].text, "-q") || pb_equal(words[operand].text, "--hard") ||
            pb_equal(words[operand].text, "--detach")))
        operand++;
    if (self->clone && (pb_equal(words[0].text, "checkout") || pb_equal(words[0].text, "reset")) &&
        operand + 1 == count)
        return set_ref(self, words[operand]), "";
    if (self->clone && pb_equal(words[0].text, "submodule"))
        return json_object_del(self->clone, "submodules"), "";
    pb_importing_note(self, true, "`git %s` will fail, since a source has no .git", words[0].text);
    return NULL;
}

static const char *convert_command(pb_importing *self, const char *command, const char **dir)
{
    size_t length = strlen(command);
    while (length && strchr(";&", command[length - 1]))
        length--;
    PB_AUTO(pb_strings) raw = pb_words_split(TEXT("%.*s", (int)length, command));
    PB_AUTO_FREE pb_value *words = pb_alloc((raw.count + 1) * sizeof *words);
    bool is_known = raw.count > 1;
    for (size_t i = 0; i < raw.count; i++)
        is_known &= pb_word_expand(self->pool, &self->variables, raw.items[i], &words[i]);
    if (raw.count == 2 && pb_equal(*raw.items, "cd"))
        return *dir = is_known ? pb_importing_path(self, *dir, words[1].text) : "/?", command;
    bool is_git = raw.count > 1 && pb_equal(*raw.items, "git");
    const char *instead =
        is_git && is_known ? convert_git(self, words + 1, raw.count - 1, *dir) : NULL;
    if (instead)
        return TEXT("%s %s", *instead ? instead : "true", command + length);
    if (is_git && pb_strings_has(&raw, "clone"))
        pb_importing_note(self, false,
                          "this clone is no pinned source, since only a shell can read it");
    else if (is_git && !is_known && self->clone_dir && pb_path_within(*dir, self->clone_dir))
        pb_importing_note(self, true, "this git command will fail, since a source has no .git");
    self->clone = NULL;
    return command;
}

static bool mentions(const char *script, const char *programs)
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

void pb_importing_run(pb_importing *self)
{
    const char *rest = self->at->rest, *dir = self->workdir;
    PB_AUTO(pb_strings) flags = pb_importing_flags(self, &rest);
    PB_AUTO(pb_strings) parts = {0};
    PB_AUTO(pb_buffer) script = {0};
    bool is_joined = open_component(self);
    read_mounts(self, &flags);
    if (pb_importing_array(rest, &parts)) {
        PB_EACH (word, parts)
            pb_buffer_printf(&script, "%s%s", script.size ? " " : "", quoted(self, *word));
    } else if (strchr(rest, '\n')) {
        bool is_script = pb_after(rest, "<<") && strcspn(rest, " ") > strcspn(rest, "\n");
        const char *start = is_script ? strchr(rest, '\n') + 1 : rest;
        pb_buffer_add(&script, start,
                      is_script ? PB_MAX(strrchr(rest, '\n') - start, 0) : (ssize_t)strlen(rest));
    } else {
        parts = pb_commands_split(rest);
        PB_EACH (command, parts)
            pb_buffer_printf(&script, "%s%s", script.size ? "\n" : "",
                             convert_command(self, *command, &dir));
    }
    const char *text = pb_buffer_text(&script);
    if (mentions(text, "apt apt-get yum dnf microdnf zypper apk pip pip3 uv conda mamba micromamba "
                       "curl wget git npm cargo go") &&
        !pb_strings_has(&flags, "network=none"))
        pb_json_set_text(self->component, "network", "true");
    if (mentions(text, "chown useradd adduser") ||
        (self->user && !pb_equal(self->user, "root") && *self->user != '0'))
        pb_importing_note(
            self, false, "it runs as root, and its files belong to root unless it gets an `owner`");
    add_command(self, text, is_joined);
}

/* A path source is relative to the recipe. */
static json_t *path_source(pb_importing *self, const char *path)
{
    PB_AUTO_FREE char *folder = pb_path_parent(self->options->recipe);
    PB_AUTO_FREE char *top = realpath(folder, NULL);
    PB_AUTO_FREE char *whole = realpath(path, NULL);
    const char *name = top && whole && pb_path_within(whole, top) ? TEXT(".%s", whole + strlen(top)) : whole ?: path;
    json_t *source = json_pack("{s:s*}", "path", pb_value_of(self->pool, name).template);
    if (!pb_is_directory(path))
        return source;
    PB_AUTO(pb_buffer) ignored = {0};
    pb_file_read(TEXT("%s/.dockerignore", self->context), 1 << 20, &ignored);
    pb_error_clear();
    PB_AUTO(pb_strings) lines = pb_split(pb_skip_bom(pb_buffer_text(&ignored)), "\r\n");
    const char *below = pb_importing_path(self, "/", path + strlen(self->context));
    if (pb_equal(name, "."))
        pb_strings_addf(&lines, "**/%s", pb_path_name(self->options->recipe));
    PB_EACH (line, lines) {
        const char *pattern = pb_trim(*line), *anywhere = pb_after(pattern, "**/");
        const char *inside =
            pb_after(pb_importing_path(self, "/", pattern), below[1] ? TEXT("%s/", below) : "/");
        if (*pattern == '!' || (!anywhere && inside && *pattern != '#' && !strchr(inside, '/')))
            pb_importing_note(self, *pattern == '!',
                              *pattern == '!' ? ".dockerignore's %s is left out"
                                              : ".dockerignore's %s now holds at every depth",
                              pattern);
        if (*pattern && !strchr("#!", *pattern) && (anywhere || inside))
            json_array_append_new(pb_json_member(source, "exclude", json_array()),
                                  json_string(anywhere ?: inside));
    }
    return source;
}

static void copy_one(pb_importing *self, pb_buffer *script, const char *from, const char *to,
                     const char *mode)
{
    bool is_url = strstr(from, "://"), is_added = pb_equal(self->at->verb, "ADD");
    const char *dir =
        add_source(self, is_url ? json_pack("{s:s*, s:s}", "url", from, "extract", "false")
                                : path_source(self, from));
    bool is_folder = !is_url && pb_is_directory(from);
    bool is_archive =
        is_added && !is_url && (strstr(pb_path_name(from), ".tar") || pb_ends_with(from, ".tgz"));
    const char *parent = is_folder || is_archive || pb_ends_with(to, "/")
                             ? to
                             : pb_pool_own(self->pool, pb_path_parent(to));
    const char *source = is_folder ? TEXT("%s/.", dir)
                         : is_url  ? TEXT("%s/*", dir)
                                   : quoted(self, TEXT("%s/%s", dir, pb_path_name(from)));
    pb_buffer_printf(script, "%smkdir -p %s && ", script->size ? " &&\n" : "",
                     quoted(self, parent));
    if (mode)
        pb_buffer_printf(script, "chmod -R %s %s && ", quoted(self, mode), source);
    pb_buffer_printf(script,
                     is_archive           ? "tar -xf %s -C %s"
                     : mode && !is_folder ? "cp -fp %s %s"
                                          : "cp -RPf %s %s",
                     source, quoted(self, to));
}

void pb_importing_copy(pb_importing *self)
{
    const char *rest = self->at->rest;
    PB_AUTO(pb_strings) flags = pb_importing_flags(self, &rest);
    PB_AUTO(pb_strings) words = {0};
    if (!pb_importing_array(rest, &words))
        words = pb_words_split(rest);
    PB_EACH (flag, flags)
        if (!pb_after(*flag, "chmod=") && !pb_after(*flag, "chown=") && !pb_after(*flag, "link"))
            return pb_importing_note(self, true, "%s --%s is left out%s", self->at->verb, *flag,
                                     pb_after(*flag, "from=") ? "; make that stage a component"
                                                              : "");
    if (words.count < 2 || strchr(rest, '\n'))
        return pb_importing_note(self, true, "%s is left out; it takes files and a place",
                                 self->at->verb);
    bool is_joined = open_component(self);
    const char *owner = pb_env_get(&flags, "chown");
    if (owner && pb_only(owner, PB_DIGITS ":") && !is_joined)
        pb_json_set_text(self->component, "owner",
                         strchr(owner, ':') ? owner : TEXT("%s:%s", owner, owner));
    else if (owner)
        pb_importing_note(self, true, "--chown is left out; give the component a numeric `owner`");
    const char *to = pb_importing_expand(self, words.items[words.count - 1]).text;
    PB_AUTO(pb_buffer) script = {0};
    for (size_t i = 0; i + 1 < words.count; i++) {
        const char *from = pb_importing_expand(self, words.items[i]).text;
        glob_t matches = {0};
        if (strstr(from, "://"))
            copy_one(self, &script, from, to, pb_env_get(&flags, "chmod") ?: "600");
        else if (glob(TEXT("%s/%s", self->context, from), 0, NULL, &matches) != 0)
            pb_importing_note(self, true, "there is no %s in %s; name the folder with --context",
                              from, self->context);
        for (size_t k = 0; k < matches.gl_pathc; k++)
            copy_one(self, &script, matches.gl_pathv[k], to, pb_env_get(&flags, "chmod"));
        globfree(&matches);
    }
    self->clone = NULL;
    add_command(self, pb_buffer_text(&script), is_joined);
}
