/* Plain apt and pip installs become pinned packages. Packages go below all components, so this
 * stops once a step may have changed how a package manager behaves. */
#include "dockerfile/import_context.h"

/* Returns the packages that the command installs, or NULL if it does anything else. */
static json_t *apt_install(pb_importing *self, const pb_values *words, bool *updates)
{
    static const char idle[] =
        "-y --yes --assume-yes -q -qq --quiet -qy -yq -qqy -yqq --allow-downgrades";
    PB_AUTO_JSON json_t *names = json_array();
    const char *verb = NULL;
    bool is_lean = false;
    for (size_t i = 1; i < words->count; i++) {
        const char *word = words->items[i].text;
        if (pb_equal(word, "--no-install-recommends"))
            is_lean = true;
        else if (pb_is_among(word, idle))
            continue;
        else if (!pb_only(word, PB_ALNUM "+-.=:~") || *word == '-' || pb_ends_with(word, "-") ||
                 pb_ends_with(word, ".deb"))
            return NULL;
        else if (verb)
            json_array_append_new(names, json_string(pb_importing_plain(self, words->items[i])));
        else
            verb = word;
    }
    bool installs = pb_equal(verb, "install") && json_array_size(names);
    if (installs && !is_lean)
        pb_importing_note(self, false,
                          "these packages stay unpinned, since `packages` takes no "
                          "recommendations; add --no-install-recommends");
    *updates |= pb_equal(verb, "update");
    return (installs && is_lean) ||
                   (verb && pb_is_among(verb, "update clean") && !json_array_size(names))
               ? json_incref(names)
               : NULL;
}

static bool is_requirement(const char *text)
{
    return pb_only(text, PB_ALNUM " \t-_.,[]=<>!~+*") && strchr(PB_ALNUM, *text) &&
           !pb_ends_with(text, ".whl") && !pb_ends_with(text, ".gz") && !pb_ends_with(text, ".zip");
}

/* Returns the file's path from the recipe, if an earlier COPY brought it and it lists only plain
 * names. */
static const char *requirements_file(pb_importing *self, const char *name)
{
    const char *path = pb_json_text(self->chain->requirements,
                                    pb_importing_path(self, self->chain->workdir, name));
    PB_AUTO(pb_buffer) text = {0};
    if (!path || pb_file_read(path, 1 << 20, &text) < 0)
        return pb_error_clear(), NULL;
    PB_AUTO(pb_strings) lines = pb_split(pb_buffer_text(&text), "\r\n");
    PB_EACH (line, lines) {
        (*line)[strcspn(*line, "#;")] = '\0';
        if (*pb_trim(*line) && !is_requirement(pb_trim(*line)))
            return NULL;
    }
    return pb_importing_from_recipe(self, path);
}

static bool pip_install(pb_importing *self, const pb_values *words, size_t first, json_t *set)
{
    static const char idle[] = "--no-cache-dir --no-cache -q --quiet --break-system-packages "
                               "--disable-pip-version-check --root-user-action=ignore";
    for (size_t i = first; i < words->count; i++) {
        const char *word = words->items[i].text, *file;
        bool has_next = i + 1 < words->count;
        if (pb_equal(word, "--no-deps"))
            pb_json_set_text(set, "pip_no_deps", "true");
        else if (pb_is_among(word, "-i --index-url") && has_next)
            pb_json_set_text(set, "pip_index", pb_importing_plain(self, words->items[++i]));
        else if (pb_is_among(word, "-r --requirement") && has_next &&
                 (file = requirements_file(self, pb_importing_freeze(self, words->items[++i]))))
            json_array_append_new(pb_json_member(set, "pip_requirements", json_array()),
                                  json_string(LITERAL(file)));
        else if (is_requirement(word))
            json_array_append_new(pb_json_member(set, "pip", json_array()),
                                  json_string(pb_importing_plain(self, words->items[i])));
        else if (!pb_is_among(word, idle))
            return false;
    }
    return json_object_get(set, "pip") || json_object_get(set, "pip_requirements");
}

/* Packages do not see the Dockerfile's variables, and a build from source may read any of them. */
static bool depends_on_variables(pb_importing *self, const char *command, bool is_pip)
{
    static const char harmless[] =
        "DEBIAN_FRONTEND LANG LC_ALL PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PIP_NO_CACHE_DIR "
        "PIP_BREAK_SYSTEM_PACKAGES PIP_ROOT_USER_ACTION PIP_DISABLE_PIP_VERSION_CHECK";
    PB_EACH (variable, self->chain->variables) {
        const char *name = variable->name;
        if (variable->is_from_base || pb_is_among(name, harmless))
            continue;
        if (strcasestr(name, "proxy") || pb_after(name, "APT_") || pb_after(name, "DEB") ||
            pb_is_among(name, "TZ ACCEPT_EULA") ||
            (is_pip && (pb_after(name, "PIP_") || !pb_script_has_name(command, name))))
            return true;
    }
    return false;
}

static void add_set(pb_importing *self, json_t *set)
{
    pb_import_step *step = pb_import_step_new(self);
    json_object_set(step->keys, "packages", set);
    PB_PUSH(self->chain->installs, step);
}

/* Returns whether the command has become packages, or has nothing left to do. */
static bool convert(pb_importing *self, const char *command, pb_strings *raw)
{
    pb_import_chain *chain = self->chain;
    pb_strings_remove(raw, "DEBIAN_FRONTEND=noninteractive");
    PB_AUTO_FREE char *line = pb_strings_join(raw, " ");
    const char *removed = pb_after(line, "rm -rf ") ?: pb_after(line, "rm -fr ") ?: pb_after(line, "rm -r ");
    if (removed && pb_is_among(removed, "/var/lib/apt/lists/* /var/lib/apt/lists"))
        return chain->apt_lists_line = 0, true;
    bool is_apt = raw->count && pb_is_among(*raw->items, "apt apt-get");
    size_t first =
        pb_after(line, "pip install ") || pb_after(line, "pip3 install ")                       ? 2
        : pb_after(line, "python3 -m pip install ") || pb_after(line, "python -m pip install ") ? 4
                                                                                                : 0;
    pb_values words;
    /* A stage that does not ship may not see other versions than the image has. */
    if (chain->cannot_pin_now || (!is_apt && (!first || !chain->current->ships)) ||
        depends_on_variables(self, command, !is_apt) ||
        !pb_importing_shell_words(self, raw, &words))
        return false;
    PB_AUTO_JSON json_t *set = json_object();
    if (!is_apt) {
        if (pip_install(self, &words, first, set))
            add_set(self, set), chain->cannot_pin_now = true;
        return chain->cannot_pin_now;
    }
    bool updates = false;
    PB_AUTO_JSON json_t *names = apt_install(self, &words, &updates);
    if (names && updates)
        chain->apt_lists_line = self->at->at.line;
    if (json_array_size(names)) {
        json_object_set(set, "apt", names);
        add_set(self, set);
    }
    return names;
}

const char *pb_importing_packages(pb_importing *self, const char *script)
{
    pb_import_chain *chain = self->chain;
    if (chain->cannot_pin_now || !pb_importing_is_root(self))
        return script;
    PB_AUTO(pb_strings) commands = pb_commands_split(script);
    PB_AUTO(pb_buffer) kept = {0};
    size_t installs = chain->installs.count;
    /* After || or ; a failed install may be tolerated, which `packages` cannot express. */
    bool exits_on_error = false;
    PB_EACH (command, commands) {
        PB_AUTO(pb_strings) raw = pb_command_words(*command);
        bool is_set =
            raw.count == 2 && pb_equal(*raw.items, "set") && pb_only(raw.items[1], "-eux");
        bool is_final = command + 1 == commands.items + commands.count;
        exits_on_error |= is_set && strchr(raw.items[1], 'e');
        if (is_set || (raw.count == 2 && pb_equal(*raw.items, "export") &&
                       pb_equal(raw.items[1], "DEBIAN_FRONTEND=noninteractive"))) {
            pb_buffer_printf(&kept, "%s ", *command);
        } else if (!(exits_on_error || is_final || pb_ends_with(*command, "&&")) ||
                   !convert(self, *command, &raw)) {
            if (installs == chain->installs.count)
                return script;
            for (; *command; command++)
                pb_buffer_printf(&kept, "%s ", *command);
            return TEXT("%s", pb_trim(kept.data));
        }
    }
    return NULL;
}
