/* A clone becomes a source with its .git, unless a command needs its branches or its remote. That
 * shows only later, and then the import starts again with the clone left as it is. */
#include "dockerfile/importing.h"

#define UNKNOWN_FOLDER "/?"

void pb_importing_set_ref(pb_importing *self, json_t *source, pb_value ref)
{
    bool is_commit = pb_only(ref.text, PB_HEX) && strlen(ref.text) >= 7;
    if (pb_after(ref.text, "origin/"))
        ref = pb_value_of(self, pb_after(pb_importing_freeze(self, ref), "origin/"));
    json_object_del(source, is_commit ? "ref" : "commit");
    pb_json_set_text(source, is_commit ? "commit" : "ref", pb_importing_plain(self, ref));
}

static const char *quoted(pb_importing *self, const char *word)
{
    return pb_pool_own(self->pool, pb_shell_quote(word));
}

/* Returns the command that replaces the clone, or NULL if the clone has an unknown flag. */
static const char *convert_clone(pb_importing *self, pb_import_step *step, const pb_value *words,
                                 size_t count, const char *dir)
{
    static const char idle[] = "-q --quiet --single-branch --shallow-submodules --progress";
    pb_import_chain *chain = self->chain;
    pb_value operands[2] = {0}, ref = {0};
    bool submodules = false, is_shallow = false;
    for (size_t i = 0, found = 0; i < count; i++) {
        const char *word = words[i].text;
        is_shallow |= pb_after(word, "--depth") != NULL;
        if (pb_is_among(word, "-b --branch") && i + 1 < count)
            ref = words[++i];
        else if (pb_after(word, "--branch=") && pb_after(words[i].template, "--branch="))
            ref = (pb_value){pb_after(word, "--branch="), pb_after(words[i].template, "--branch=")};
        else if (pb_is_among(word, "--depth -j --jobs"))
            i++;
        else if (pb_is_among(word, "--recursive --recurse-submodules"))
            submodules = true;
        else if (*word != '-' && found < 2)
            operands[found++] = words[i];
        else if (!pb_is_among(word, idle) && !pb_after(word, "--depth=") &&
                 !pb_after(word, "--filter="))
            return NULL;
    }
    if (!operands[0].text || !strchr(operands[0].text, ':') || pb_after(operands[0].text, "file:"))
        return NULL;
    const char *name = operands[1].text ? pb_importing_freeze(self, operands[1]) : NULL;
    if (!name) {
        /* The folder is named after the URL. */
        name = pb_path_name(pb_importing_path(self, "/", pb_importing_freeze(self, operands[0])));
        name = strrchr(name, ':') ? strrchr(name, ':') + 1 : name;
        name = TEXT("%.*s", (int)(strlen(name) - (pb_ends_with(name, ".git") ? 4 : 0)), name);
    }
    pb_importing_end_clone(self);
    chain->clone = json_pack("{s:s, s:s, s:s*}", "git", pb_importing_plain(self, operands[0]),
                             "keep_git", "true", "submodules", submodules ? NULL : "false");
    PB_PUSH(chain->clones, (pb_clone){pb_importing_path(self, dir, name), step->line});
    if (ref.text)
        pb_importing_set_ref(self, chain->clone, ref);
    if (is_shallow)
        pb_importing_note(self, false,
                          "the pinned clone has its whole history, so a version that is taken from "
                          "git may differ");
    const char *source = pb_import_step_source(self, step, chain->clone);
    return TEXT("mkdir -p %s && cp -RP %s/. %s", quoted(self, name), source, quoted(self, name));
}

/* Whether `git submodule` with these words does no more than a source does. */
static bool updates_submodules(pb_importing *self, const pb_value *words, size_t count)
{
    bool is_recursive = false, inits = false;
    for (size_t i = 1; i < count; i++) {
        if (pb_is_among(words[i].text, "--depth -j --jobs"))
            i++;
        else if (!pb_is_among(words[i].text, "--init --recursive -q --quiet --progress") &&
                 !pb_after(words[i].text, "--depth=") && !pb_after(words[i].text, "--jobs="))
            return false;
        is_recursive |= i < count && pb_equal(words[i].text, "--recursive");
        inits |= i < count && pb_equal(words[i].text, "--init");
    }
    if (pb_equal(words->text, "sync"))
        return true;
    if (!pb_equal(words->text, "update") || !inits)
        return false;
    if (!is_recursive)
        pb_importing_note(self, false,
                          "the pinned clone also has the submodules of its submodules");
    json_object_del(self->chain->clone, "submodules");
    return true;
}

/* Converts any git command. Returns "" if the last clone's source now does its work. */
static const char *convert_git(pb_importing *self, pb_import_step *step, const pb_value *words,
                               size_t count, const char *dir)
{
    pb_import_chain *chain = self->chain;
    const char *verb = words[0].text;
    if (count > 2 && pb_equal(verb, "-C"))
        return pb_equal(words[2].text, "clone")
                   ? NULL
                   : convert_git(self, step, words + 2, count - 2,
                                 pb_importing_path(self, dir, pb_importing_freeze(self, words[1])));
    if (pb_equal(verb, "clone"))
        return json_object_get(self->findings->kept_clones, TEXT("%d", step->line)) ||
                       pb_after(dir, UNKNOWN_FOLDER)
                   ? NULL
                   : convert_clone(self, step, words + 1, count - 1, dir);
    if (!chain->clone || !pb_equal(dir, chain->clones.items[chain->clones.count - 1].dir))
        return NULL;
    size_t operand = 1;
    while (operand < count && pb_is_among(words[operand].text, "-q --hard --detach"))
        operand++;
    bool moves = pb_equal(verb, "checkout") ||
                 (pb_equal(verb, "reset") && count > 1 && pb_equal(words[1].text, "--hard"));
    if (moves && operand + 1 == count && !strchr(".-", *words[operand].text) &&
        !strpbrk(words[operand].text, "~^@") && !strstr(words[operand].text, "HEAD")) {
        /* A checkout leaves the submodules where they were, until they are updated. */
        if (!json_object_get(chain->clone, "submodules"))
            chain->stale_submodules_line = step->line;
        pb_importing_set_ref(self, chain->clone, words[operand]);
        return "";
    }
    if (!pb_equal(verb, "submodule") || count < 2 ||
        !updates_submodules(self, words + 1, count - 1))
        return NULL;
    if (pb_equal(words[1].text, "update"))
        chain->stale_submodules_line = 0;
    return "";
}

void pb_importing_end_clone(pb_importing *self)
{
    pb_import_chain *chain = self->chain;
    if (chain->stale_submodules_line)
        pb_importing_note_at(self, chain->stale_submodules_line,
                             "the submodules follow this checkout, though Docker would leave them "
                             "as they were cloned");
    chain->stale_submodules_line = 0;
    chain->clone = NULL;
}

static void keep_clones_that_it_may_need(pb_importing *self, const char *command, const char *dir)
{
    if (!pb_script_mentions(command, "git") || pb_after(command, "git apply") ||
        pb_after(command, "git config --global"))
        return;
    PB_EACH (clone, self->chain->clones)
        if (pb_after(dir, UNKNOWN_FOLDER) || pb_path_within(dir, clone->dir) ||
            strstr(command, pb_path_name(clone->dir)) || strstr(command, "cd ") ||
            strstr(command, "-C"))
            json_object_set_new(self->findings->kept_clones, TEXT("%d", clone->line), json_true());
    if (pb_script_mentions(command, "clone"))
        pb_importing_note(self, false,
                          "this clone stays unpinned, since a command needs its branches or only a "
                          "shell can read it");
}

/* After a condition, a loop or an assignment, the words of a command are no longer known. */
static const char *convert_command(pb_importing *self, pb_import_step *step, const char *command,
                                   const char **dir, bool *is_plain)
{
    PB_AUTO(pb_strings) raw = pb_command_words(command);
    const char *program = raw.count ? *raw.items : "";
    *is_plain &= !strchr(program, '=') &&
                 !pb_is_among(program, "if for while until case export . source eval read");
    bool moves = pb_is_among(program, "cd pushd popd"), is_git = pb_equal(program, "git");
    pb_values words = {0};
    bool is_known = (moves || is_git) && *is_plain &&
                    pb_importing_shell_words(self, &raw, &words) && words.count > 1;
    if (moves) {
        *dir = is_known && *words.items[1].text != '-'
                   ? pb_importing_path(self, *dir, pb_importing_freeze(self, words.items[1]))
                   : UNKNOWN_FOLDER;
        return command;
    }
    const char *instead =
        is_known ? convert_git(self, step, words.items + 1, words.count - 1, *dir) : NULL;
    if (instead)
        return TEXT("%s%s", *instead ? instead : "true",
                    pb_ends_with(command, "&&")  ? " &&"
                    : pb_ends_with(command, ";") ? ";"
                                                 : "");
    keep_clones_that_it_may_need(self, command, *dir);
    pb_importing_end_clone(self);
    return command;
}

const char *pb_importing_clones(pb_importing *self, pb_import_step *step, const char *script,
                                bool is_one_line)
{
    const char *dir = self->chain->workdir;
    if (!is_one_line) {
        keep_clones_that_it_may_need(self, script, dir);
        pb_importing_end_clone(self);
        return script;
    }
    PB_AUTO(pb_strings) commands = pb_commands_split(script);
    PB_AUTO(pb_buffer) text = {0};
    bool is_plain = pb_script_mentions(script, "git");
    PB_EACH (command, commands)
        pb_buffer_printf(&text, "%s%s", text.size ? "\n" : "",
                         convert_command(self, step, *command, &dir, &is_plain));
    return TEXT("%s", pb_buffer_text(&text));
}
