/* RUN. */
#include "dockerfile/importing.h"

#include "build/component/script.h"

static const char *quoted(pb_importing *self, const char *word)
{
    return pb_pool_own(self->pool, pb_shell_quote(word));
}

static const char *exec_of(pb_importing *self, const pb_strings *words, const char *last)
{
    PB_AUTO(pb_buffer) text = {0};
    PB_EACH (word, *words)
        pb_buffer_printf(&text, " %s", quoted(self, *word));
    return TEXT("exec%s%s%s", pb_buffer_text(&text), last ? " " : "",
                last ? quoted(self, last) : "");
}

/* Returns the script for the shell. A here-document that stands alone is the script itself. */
static const char *script_of(pb_importing *self, pb_import_step *step)
{
    const pb_dockerfile_instruction *at = self->at;
    if (at->is_json)
        return exec_of(self, &at->words, NULL);
    const pb_heredoc *alone = at->heredocs.count == 1 ? pb_dockerfile_heredoc(at, at->rest) : NULL;
    if (alone && !pb_after(alone->body, "#!"))
        return alone->body;
    if (alone) {
        const char *path = TEXT(PB_SOURCES "/%s", pb_importing_part(self));
        pb_import_step_run(self, step, "printf %%s %s >%s && chmod 755 %s", WORD(alone->body), path,
                           path);
        step->text = alone->body;
        return path;
    }
    PB_AUTO(pb_buffer) script = {0};
    pb_buffer_printf(&script, "%s", at->rest);
    PB_EACH (heredoc, at->heredocs)
        pb_buffer_printf(&script, "\n%s%s", heredoc->body, heredoc->name);
    return TEXT("%s", script.data);
}

/* Adds the text of the copied scripts that `text` names, and of those that they name. */
static void add_scripts(pb_importing *self, const char *text, json_t *seen, pb_buffer *all)
{
    pb_buffer_printf(all, "%s\n", text);
    PB_AUTO(pb_strings) words = pb_split(text, " \t\n;&|()<>`\"'/");
    PB_EACH (word, words) {
        const char *name = pb_equal(*word, "make") ? "Makefile" : *word;
        const char *script = pb_json_text(self->chain->scripts, name);
        if (!script || json_object_get(seen, name) || json_object_size(seen) == 100)
            continue;
        json_object_set_new(seen, name, json_true());
        add_scripts(self, script, seen, all);
    }
}

static bool is_tmp(const char *text)
{
    for (const char *at = text; (at = strstr(at, "/tmp")); at++)
        if ((at == text || !strchr(PB_ALNUM "_.", at[-1]) || (at - text >= 2 && at[-2] == '-')) &&
            (!at[4] || !strchr(PB_ALNUM "_.-", at[4])))
            return true;
    return false;
}

static bool names_tmp(pb_importing *self, const char *text)
{
    bool found = is_tmp(text) || pb_path_within(self->chain->workdir, "/tmp") ||
                 pb_script_mentions(text, "mktemp tmp") || pb_script_has_name(text, "TMPDIR") ||
                 (pb_equal(self->chain->workdir, "/") && strstr(text, " tmp/"));
    PB_EACH (variable, self->chain->variables)
        found |= is_tmp(variable->value.text) &&
                 (!variable->is_from_base || pb_script_has_name(text, variable->name));
    return found;
}

/* Layers leave apt's lists out, so a command that would find them in Docker fetches them again. */
static void follow_apt_lists(pb_importing *self, pb_import_step *step, bool has_network)
{
    pb_import_chain *chain = self->chain;
    const char *text = step->text;
    bool uses_apt = pb_script_mentions(
        text, "apt apt-get apt-cache aptitude gdebi mk-build-deps rosdep amdgpu-install");
    const char *update = uses_apt ? strstr(text, " update") : NULL,
               *install = strstr(text, " install");
    bool updates_first = update && (!install || update < install);
    /* A script that cannot be read here may run apt too. */
    bool may_use_apt = uses_apt || strstr(text, ".sh") || pb_script_mentions(text, "sh bash");
    if (chain->apt_lists_line && may_use_apt && !updates_first && has_network)
        pb_import_step_run(self, step, "apt-get -qq update");
    if (update)
        chain->apt_lists_line = step->line;
    const char *removal = strstr(update ?: text, "/var/lib/apt/lists");
    if ((removal && pb_script_mentions(text, "rm")) || strstr(text, "dist-clean"))
        chain->apt_lists_line = 0;
}

/* All files of a layer have the same time, so make would miss changes between two of its runs.
 * Those runs therefore share a component. */
static void follow_build(pb_importing *self, pb_import_step *step)
{
    pb_import_chain *chain = self->chain;
    if (!pb_script_mentions(step->text, "make gmake ninja --build -nt -ot -newer"))
        return;
    bool is_fresh = pb_script_mentions(step->text, "clone tar") || strstr(step->text, PB_SOURCES);
    const char *enters = strstr(step->text, "cd ");
    const char *dir =
        TEXT("%s %.*s", chain->workdir, enters ? (int)strcspn(enters + 3, " ;&\n") : 0,
             enters ? enters + 3 : "");
    if (!is_fresh && pb_equal(chain->build_dir, dir) && chain->build_step + 1 < chain->steps.count)
        pb_import_step_join(self, step, chain->build_step);
    chain->build_dir = dir;
    chain->build_step = chain->steps.count;
}

static void warn_of_limits(pb_importing *self, const char *text)
{
    if (!self->chain->current->ships && pb_script_mentions(text, "setcap setfattr"))
        pb_importing_note(self, false, "extended attributes do not follow a file to another stage");
    if (pb_script_mentions(text, "setfacl mknod"))
        pb_importing_note(self, false, "ACLs and block devices do not ship");
    if (pb_script_mentions(text, "printenv") || strstr(text, "env |") || strstr(text, "env >") ||
        strstr(text, "export -p"))
        pb_importing_note(self, false, "it also sees the variables that every component gets");
    if (strstr(text, "--download-only") ||
        (strstr(text, "/var/cache/apt/archives") && !pb_script_mentions(text, "rm")))
        pb_importing_note(self, true, "what apt downloads neither ships nor reaches a later line");
    if (strstr(text, "machine-id"))
        pb_importing_note(self, false, "a machine id does not ship");
}

/* Whether the command compiles for the Dockerfile's archs. Other commands only install vendors'
 * code. */
static bool builds_for_archs(pb_importing *self, const char *text)
{
    bool builds_python = strstr(text, "setup.py") || strstr(text, "--no-build-isolation") ||
                         strstr(text, "-m build") || strstr(text, "pip wheel") ||
                         (pb_script_mentions(text, "pip pip3") && pb_script_mentions(text, ". -e"));
    PB_EACH (variable, self->chain->variables)
        if (pb_is_among(variable->name, pb_import_arch_variables) &&
            strstr(variable->value.template, "${{ arch.") &&
            (builds_python || pb_script_has_name(text, variable->name)))
            return true;
    return false;
}

/* Returns whether the RUN may use the network. */
static bool read_flags(pb_importing *self, pb_import_step *step)
{
    bool has_network = true;
    PB_EACH (flag, self->at->flags) {
        if (pb_equal(*flag, "network=none"))
            has_network = false;
        else if (!pb_after(*flag, "mount=") &&
                 !pb_is_among(*flag, "network=default network=host security=sandbox"))
            pb_importing_note(self, true, "RUN --%s is left out", *flag);
    }
    return has_network;
}

static const char *command_of(pb_importing *self, pb_import_step *step, const char *script)
{
    pb_import_chain *chain = self->chain;
    if (!self->at->is_json && chain->shell.count)
        script = exec_of(self, &chain->shell, script);
    else if (pb_ends_with(script, "\\") || *script == '#' || !script[strspn(script, " \t\n")])
        script = TEXT("exec /bin/sh -c %s", quoted(self, script));
    if (!pb_importing_is_root(self) && !pb_equal(chain->workdir, "/"))
        pb_import_step_run(self, step, "docker_folder %s %s", WORD(chain->workdir),
                           WORD(pb_importing_owner(self, chain->user)));
    if (!pb_importing_is_root(self))
        script = TEXT("docker_user %s %s%s", quoted(self, chain->user), quoted(self, script),
                      pb_variable_find(&chain->variables, "HOME") ? " keep" : "");
    /* The runtime makes the folder again if an earlier command has removed it. */
    const char *dir = WORD(chain->workdir);
    const char *enter =
        pb_equal(chain->workdir, "/") ? "cd /" : TEXT("mkdir -p %s && cd -P %s || exit", dir, dir);
    return TEXT("%s\n%s%s", enter, step->command ?: "", LITERAL(script));
}

void pb_importing_run(pb_importing *self)
{
    pb_import_chain *chain = self->chain;
    if (*chain->root)
        return pb_importing_note(self, true, "RUN in a stage from scratch is left out");
    pb_import_step *step = pb_import_step_new(self);
    bool has_network = read_flags(self, step);
    pb_importing_mounts(self, step);
    const char *script = script_of(self, step);
    bool is_one_line =
        !self->at->is_json && !self->at->heredocs.count && pb_is_posix_shell(&chain->shell);
    if (is_one_line && has_network && !json_object_size(step->keys) &&
        !(script = pb_importing_packages(self, script)))
        return;
    chain->cannot_pin_now = true;
    script = pb_importing_clones(self, step, script, is_one_line);

    PB_AUTO(pb_buffer) text = {0};
    PB_AUTO_JSON json_t *seen = json_object();
    add_scripts(self, step->text ?: script, seen, &text);
    bool is_offline =
        !step->text && pb_is_posix_shell(&chain->shell) && pb_script_is_offline(script);
    step->text = TEXT("%s", text.data);
    pb_importing_count_bytes(self, text.size / 16);
    if (has_network && !is_offline)
        pb_json_set_text(step->keys, "network", "true");
    follow_apt_lists(self, step, has_network && !is_offline);
    follow_build(self, step);
    warn_of_limits(self, step->text);
    step->names_tmp |= names_tmp(self, step->text);
    step->is_verified = builds_for_archs(self, step->text);
    step->env = pb_importing_environment(self);
    step->command = command_of(self, step, script);
    PB_PUSH(chain->steps, step);
}
