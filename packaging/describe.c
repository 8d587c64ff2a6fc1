/* Writes the man page and the shells' completion from the tables of verbs and flags. */
#include "../cmd/flags.h"

#include "core/file.h"

#define EACH_VERB(verb) for (const pb_verb *(verb) = pb_verb_at(0); (verb); (verb) = after(verb))
#define EACH_FLAG(flag, verb)                                                                      \
    for (const pb_flag *(flag) = pb_flags; (flag)->name; (flag)++)                                 \
        if ((flag)->verbs & (verb)->id)

/* `comm` has a program of its own, which the shell asks for its flags. */
#define COMM_VERBS "check bench plan"

static const pb_verb *after(const pb_verb *verb)
{
    size_t index = 0;
    while (pb_verb_at(index++) != verb)
        continue;
    return pb_verb_at(index);
}

/* Puts a backslash before each of `special`. Line ends become spaces. */
static void add_escaped(pb_buffer *out, const char *text, const char *special)
{
    for (; *text; text++)
        pb_buffer_printf(out, "%s%c", strchr(special, *text) ? "\\" : "",
                         *text == '\n' ? ' ' : *text);
}

static void add_roff(pb_buffer *out, const char *format, ...)
{
    PB_FORMAT_ARGUMENTS(text, format);
    add_escaped(out, text, "-");
    pb_buffer_printf(out, "\n");
}

static void write_verbs(pb_buffer *out)
{
    EACH_VERB (verb) {
        add_roff(out, ".SS %s %s", verb->name, verb->usage);
        add_roff(out, "%s.", verb->summary);
        EACH_FLAG (flag, verb) {
            add_roff(out, ".TP");
            add_roff(out, "\\fB--%s\\fR %s", flag->name, flag->operand ?: "");
            add_roff(out, "\\&%s", flag->help);
        }
    }
}

static pb_strings words_after(const char *group)
{
    pb_strings words = {0};
    EACH_VERB (verb) {
        const char *rest = pb_after(verb->name, group);
        PB_AUTO_FREE char *word = rest ? pb_copy_n(rest, strcspn(rest, " ")) : NULL;
        if (word && verb->id != PB_WORKER && !pb_strings_has(&words, word))
            pb_strings_add(&words, word);
    }
    return words;
}

/* The arms of a shell's `case` on the words before the one that is being typed. */
static void write_verb_arms(pb_buffer *out, const char *action, const char *otherwise)
{
    for (const char *const *group = PB_ARGV("", "cache ", "hook "); *group; group++) {
        PB_AUTO(pb_strings) words = words_after(*group);
        PB_AUTO_FREE char *list = pb_strings_join(&words, " ");
        pb_buffer_printf(out, "    '%s') %s %s ;;\n", *group, action, list);
    }
    pb_buffer_printf(out, "    'comm ') %s " COMM_VERBS " ;;\n", action);
    pb_buffer_printf(out, "    'comm plan ') %s verify run ;;\n", action);
    for (const char *const *verb = PB_ARGV("check", "bench", "plan verify", "plan run"); *verb;
         verb++)
        pb_buffer_printf(out,
                         "    'comm %s '*) if [[ $typed == -* ]]; then %s --help $(\"$program\" "
                         "comm %s --help | grep -o -e '--[a-z-]*'); else %s; fi ;;\n",
                         *verb, action, *verb, otherwise);
}

static void write_bash(pb_buffer *out)
{
    pb_buffer_printf(
        out, "_primusbuild() {\n    local program=${COMP_WORDS[0]} typed=${COMP_WORDS[COMP_CWORD]} "
             "before= word\n"
             "    for word in \"${COMP_WORDS[@]:1:COMP_CWORD-1}\"; do before+=\"$word \"; done\n"
             "    set --\n    case $before in\n");
    write_verb_arms(out, "set --", ":");
    pb_buffer_printf(out, "    *' -- '*) ;;\n");
    EACH_VERB (verb) {
        pb_buffer_printf(out, "    '%s '*) [[ $typed == -* ]] && set -- --help", verb->name);
        EACH_FLAG (flag, verb)
            pb_buffer_printf(out, " --%s", flag->name);
        pb_buffer_printf(out, " ;;\n");
    }
    pb_buffer_printf(out,
                     "    esac\n    mapfile -t COMPREPLY < <(compgen -W \"$*\" -- \"$typed\")\n}\n"
                     "complete -o default -F _primusbuild primusbuild\n");
}

static void write_zsh(pb_buffer *out)
{
    pb_buffer_printf(out, "#compdef primusbuild\nlocal program=$words[1] typed=$words[CURRENT] "
                          "before=${(j::)words[2,CURRENT-1]/%%/ }\ncase $before in\n");
    write_verb_arms(out, "compadd --", "_files");
    EACH_VERB (verb) {
        pb_buffer_printf(out, "    '%s '*) _arguments -S '*:file:_files'", verb->name);
        EACH_FLAG (flag, verb) {
            PB_AUTO(pb_buffer) spec = {0};
            bool needs_value = flag->operand && *flag->operand != '[';
            pb_buffer_printf(&spec, "*--%s%s[", flag->name, needs_value ? "=" : "");
            add_escaped(&spec, flag->help, "[]:");
            pb_buffer_printf(&spec, "]%s", needs_value ? ":value:_files" : "");
            PB_AUTO_FREE char *quoted = pb_shell_quote(spec.data);
            pb_buffer_printf(out, " \\\n        %s", quoted);
        }
        pb_buffer_printf(out, " ;;\n");
    }
    pb_buffer_printf(out, "esac\n");
}

static int write_manual(const char *template_path, pb_buffer *out)
{
    PB_AUTO(pb_buffer) template = {0};
    PB_TRY(pb_file_read(template_path, 1 << 20, &template));
    const char *mark = "@VERBS@\n", *place = strstr(template.data, mark);
    if (!place)
        return pb_fail("%s has no line @VERBS@", template_path);
    pb_buffer_add(out, template.data, place - template.data);
    write_verbs(out);
    pb_buffer_printf(out, "%s", place + strlen(mark));
    return 0;
}

int main(int argc, char **argv)
{
    PB_AUTO(pb_buffer) manual = {0};
    PB_AUTO(pb_buffer) bash = {0};
    PB_AUTO(pb_buffer) zsh = {0};
    write_bash(&bash);
    write_zsh(&zsh);
    if (write_manual(argv[argc - 1], &manual) < 0 ||
        pb_file_put(".", "primusbuild.1", manual.data) < 0 ||
        pb_file_put(".", "primusbuild.bash", bash.data) < 0 ||
        pb_file_put(".", "_primusbuild", zsh.data) < 0)
        return pb_error_report();
    return 0;
}
