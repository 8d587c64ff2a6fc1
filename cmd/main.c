#include "verbs.h"

#include "core/file.h"

#include <sys/auxv.h>

/* Lists the verbs that start with `group`. */
static void print_usage(FILE *stream, const char *group)
{
    fprintf(stream, "usage: primusbuild VERB [FLAG]...\n\n%s\n\n", pb_introduction);
    for (size_t i = 0; pb_verb_at(i); i++)
        if (pb_after(pb_verb_at(i)->name, group))
            fprintf(stream, "  %-11s %s\n", pb_verb_at(i)->name, pb_verb_at(i)->summary);
    fputs("\n`primusbuild VERB --help` lists a verb's flags.\n"
          "The exit code is 0 on success, 1 on failure, or 2 for a wrong call or recipe.\n",
          stream);
}

static bool asks_for_help(const char *word)
{
    return pb_equal(word, "--help") || pb_equal(word, "-h") || pb_equal(word, "help");
}

/* Whether this is the first word of a two-word verb. */
static bool is_group(const char *word)
{
    for (size_t i = 0; pb_verb_at(i); i++)
        if (*(pb_after(pb_verb_at(i)->name, word) ?: "") == ' ')
            return true;
    return false;
}

static int find_verb(const char *name, const pb_verb **verb)
{
    pb_suggestion suggestion = {.word = name};
    for (size_t i = 0; (*verb = pb_verb_at(i)); i++) {
        if (pb_equal((*verb)->name, name))
            return 0;
        pb_suggestion_offer(&suggestion, (*verb)->name);
    }
    if (suggestion.best)
        return pb_fail_usage("unknown verb \"%s\"; did you mean %s?", name, suggestion.best);
    return pb_fail_usage("unknown verb \"%s\"; see primusbuild --help", name);
}

/* The data folder is beside the program in a build folder, and beside its bin folder once
 * installed. primusbuild-node is installed inside it. */
static char *find_data_dir(const char *program)
{
    PB_AUTO_FREE char *dir = pb_path_parent(program);
    if (pb_ends_with(dir, "/share/primusbuild"))
        return PB_STEAL(dir);
    PB_AUTO_FREE char *beside = pb_path_join(dir, "share/primusbuild");
    PB_AUTO_FREE char *prefix = pb_path_parent(dir);
    return pb_is_directory(beside) ? PB_STEAL(beside) : pb_path_join(prefix, "share/primusbuild");
}

static int run_verb(const pb_verb *verb, pb_arguments *arguments)
{
    /* A chroot may have no /proc/self/exe. */
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    PB_AUTO_FREE char *program = realpath((const char *)getauxval(AT_EXECFN), NULL);
    PB_AUTO_FREE char *data_dir = find_data_dir(program ?: ".");
    arguments->build.program = arguments->node.program = program ?: "primusbuild";
    arguments->node.data_dir = arguments->build.data_dir = data_dir;
    PB_AUTO_FREE char *comm_program = pb_comm_program(arguments->node.program);
    arguments->build.comm_program = comm_program;
    /* A job must inherit the user's umask, signals and ids, which the builder's verbs change. */
    return verb->id >= PB_HOOK_RUN ? verb->run(arguments) : pb_run_builder_verb(verb, arguments);
}

static int dispatch(const char *const *words)
{
    if (pb_equal(*words, "--version"))
        return puts("primusbuild " PB_VERSION), 0;
    bool help = asks_for_help(*words);
    words += help;
    bool grouped = *words && is_group(*words);
    help |= grouped && asks_for_help(words[1]);
    if (!words[grouped] || asks_for_help(words[grouped]))
        return print_usage(help ? stdout : stderr, grouped ? *words : ""), help ? 0 : PB_EXIT_USAGE;
    PB_AUTO_FREE char *name = grouped ? pb_format("%s %s", words[0], words[1]) : pb_copy(*words);
    const pb_verb *verb;
    if (find_verb(name, &verb) < 0)
        return pb_error_report();
    PB_AUTO(pb_arguments)
    arguments = {.build.compression = PB_GZIP, .node.sysroot = "/", .max_size = -1, .max_age = -1};
    const char *const *rest = help ? PB_ARGV("--help") : words + 1 + grouped;
    if (verb->id == PB_COMM)
        return pb_strings_extend(&arguments.operands, rest), run_verb(verb, &arguments);
    int parsed = pb_arguments_parse(&arguments, verb, rest);
    while (*rest && !pb_equal(*rest, "--"))
        rest++;
    if (parsed < 0 && verb->id == PB_HOOK_RUN && !*rest)
        fputs(pb_hook_eval_failure(), stdout);
    return parsed < 0 ? pb_error_report() : parsed > 0 ? 0 : run_verb(verb, &arguments);
}

int main(int argc, char **argv)
{
    int exit_code = dispatch((const char *const *)argv + 1);
    if (fflush(stdout) != 0 && !exit_code) {
        (void)pb_fail_errno("cannot write the result");
        exit_code = pb_error_report();
    }
    pb_error_clear();
    return exit_code;
}
