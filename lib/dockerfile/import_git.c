/* A clone becomes a source, unless a command needs its .git. That shows only later, and then the
 * import starts again with the clone left as it is. */
#include "dockerfile/importing.h"

#include "core/path.h"

#define UNKNOWN_FOLDER "/?"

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
    PB_PUSH(self->clones, (pb_clone){pb_importing_path(self, dir, name), self->at->line});
    if (ref.text)
        set_ref(self, ref);
    return TEXT("mkdir -p %s && cp -RP %s/. %s", pb_importing_quote(self, name),
                pb_importing_source(self, self->clone), pb_importing_quote(self, name));
}

static bool is_quiet_flag(const char *word)
{
    return pb_equal(word, "-q") || pb_equal(word, "--hard") || pb_equal(word, "--detach");
}

/* The same for any git command; "" if the last clone's source now does its work. */
static const char *convert_git(pb_importing *self, const pb_value *words, size_t count,
                               const char *dir)
{
    const char *verb = words[0].text;
    if (count > 2 && pb_equal(verb, "-C"))
        return convert_git(self, words + 2, count - 2, pb_importing_path(self, dir, words[1].text));
    if (pb_equal(verb, "clone"))
        return pb_strings_has(self->kept_clones, TEXT("%d", self->at->line)) ||
                       pb_after(dir, UNKNOWN_FOLDER)
                   ? NULL
                   : convert_clone(self, words + 1, count - 1, dir);
    if (!self->clone || !pb_equal(dir, self->clones.items[self->clones.count - 1].dir))
        return NULL;
    size_t operand = 1;
    while (operand < count && is_quiet_flag(words[operand].text))
        operand++;
    bool moves = pb_equal(verb, "checkout") ||
                 (pb_equal(verb, "reset") && count > 1 && pb_equal(words[1].text, "--hard"));
    if (moves && operand + 1 == count && *words[operand].text != '.' &&
        !strpbrk(words[operand].text, "~^"))
        return set_ref(self, words[operand]), "";
    if (pb_equal(verb, "submodule") && count > 1 &&
        (pb_equal(words[1].text, "update") || pb_equal(words[1].text, "sync") ||
         pb_equal(words[1].text, "init")))
        return json_object_del(self->clone, "submodules"), "";
    return NULL;
}

static void keep_clones_that_it_may_need(pb_importing *self, const char *command, const char *dir)
{
    if (!pb_script_mentions(command, "git") || pb_after(command, "git apply") ||
        pb_after(command, "git config --global"))
        return;
    PB_EACH (clone, self->clones)
        if (pb_after(dir, UNKNOWN_FOLDER) || pb_path_within(dir, clone->dir) ||
            strstr(command, pb_path_name(clone->dir)) || strstr(command, "cd ") ||
            strstr(command, "-C"))
            pb_strings_addf(self->kept_clones, "%d", clone->line);
    if (pb_script_mentions(command, "clone"))
        pb_importing_note(self, false,
                          "this clone stays unpinned, since a command needs its .git or only a "
                          "shell can read it");
}

/* After a condition, a loop or an assignment, the words of a command are no longer known. */
static const char *convert_command(pb_importing *self, const char *command, const char **dir,
                                   bool *is_plain)
{
    size_t length = strlen(command);
    while (length && strchr(";&", command[length - 1]))
        length--;
    PB_AUTO(pb_strings) raw = pb_words_split(TEXT("%.*s", (int)length, command));
    PB_AUTO_FREE pb_value *words = pb_alloc((raw.count + 1) * sizeof *words);
    const char *program = raw.count ? *raw.items : "";
    *is_plain &= !strchr(program, '=') &&
                 !pb_script_mentions(program, "if for while until case export . source eval read");
    bool is_known = raw.count > 1 && *is_plain;
    for (size_t i = 0; i < raw.count; i++)
        is_known &=
            pb_word_expand(self->pool, &self->variables, raw.items[i], &self->expanded, &words[i]);
    if (pb_equal(program, "cd") || pb_equal(program, "pushd") || pb_equal(program, "popd"))
        return *dir = is_known && *words[1].text != '-'
                          ? pb_importing_path(self, *dir, words[1].text)
                          : UNKNOWN_FOLDER,
               command;
    const char *instead = is_known && pb_equal(program, "git")
                              ? convert_git(self, words + 1, raw.count - 1, *dir)
                              : NULL;
    if (instead)
        return TEXT("%s %s", *instead ? instead : "true", command + length);
    keep_clones_that_it_may_need(self, command, *dir);
    self->clone = NULL;
    return command;
}

const char *pb_importing_clones(pb_importing *self, const char *script, bool is_one_line)
{
    const char *dir = self->workdir;
    if (!is_one_line) {
        keep_clones_that_it_may_need(self, script, dir);
        return self->clone = NULL, script;
    }
    PB_AUTO(pb_strings) commands = pb_commands_split(script);
    PB_AUTO(pb_buffer) text = {0};
    bool is_plain = true;
    PB_EACH (command, commands)
        pb_buffer_printf(&text, "%s%s", text.size ? "\n" : "",
                         convert_command(self, *command, &dir, &is_plain));
    return TEXT("%s", pb_buffer_text(&text));
}
