#include "verbs.h"

#include "core/file.h"
#include "core/progress.h"
#include "sandbox/ids.h"

#include <curl/curl.h>
#include <signal.h>

#define RECIPE "--recipe FILE [FLAG]..."

static const pb_verb verbs[] = {
    {"image", PB_IMAGE, pb_verb_image, RECIPE, "Build the image, and print its digest"},
    {"lock", PB_LOCK, pb_verb_lock, RECIPE, "Pin the recipe's inputs in its lock file"},
    {"fetch", PB_FETCH, pb_verb_fetch, RECIPE, "Fill the cache, so that --offline works"},
    {"plan", PB_PLAN, pb_verb_plan, RECIPE, "Say what would rebuild, and why"},
    {"run", PB_RUN, pb_verb_run, RECIPE " [-- COMMAND...]",
     "Run a command in the image, or in a step's environment"},
    {"install", PB_INSTALL, pb_verb_install, "--prefix DIR " RECIPE,
     "Build the components on this host, with a modulefile"},
    {"verify", PB_VERIFY, pb_verb_verify, "PATH... [FLAG]...",
     "List or check the device code in files, folders, wheels and images"},
    {"init", PB_INIT, pb_verb_init, "[GIT-URL | FOLDER] [FLAG]...",
     "Write a pinned recipe for a project"},
};

static void print_usage(FILE *stream)
{
    fputs("usage: primusbuild VERB [FLAG]...\n\n"
          "Builds pinned, reproducible GPU training images, with no daemon.\n\n",
          stream);
    for (size_t i = 0; i < PB_COUNT(verbs); i++)
        fprintf(stream, "  %-8s %s\n", verbs[i].name, verbs[i].summary);
    fputs("\nTry `primusbuild image --recipe uep.yaml`. `primusbuild VERB --help` lists a verb's "
          "flags.\n"
          "The exit code is 0, 1 when the work failed, or 2 for a wrong call or recipe.\n",
          stream);
}

static int find_verb(const char *name, const pb_verb **verb)
{
    pb_suggestion suggestion = {.word = name};
    for (*verb = verbs; *verb < verbs + PB_COUNT(verbs); ++*verb) {
        if (pb_equal((*verb)->name, name))
            return 0;
        pb_suggestion_offer(&suggestion, (*verb)->name);
    }
    if (suggestion.best)
        return pb_fail_usage("unknown verb \"%s\"; did you mean %s?", name, suggestion.best);
    return pb_fail_usage("unknown verb \"%s\"; see primusbuild --help", name);
}

/* Beside the program in a build folder, or beside its bin folder once installed. */
static char *find_data_dir(void)
{
    PB_AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    PB_AUTO_FREE char *dir = pb_path_parent(program ?: ".");
    PB_AUTO_FREE char *beside = pb_path_join(dir, "share/primusbuild");
    PB_AUTO_FREE char *prefix = pb_path_parent(dir);
    return pb_is_directory(beside) ? PB_STEAL(beside) : pb_path_join(prefix, "share/primusbuild");
}

static int run_verb(const pb_verb *verb, pb_arguments *arguments)
{
    umask(022);
    signal(SIGPIPE, SIG_IGN);
    /* A build on the host must see the user as who they are. */
    if (verb->id != PB_INSTALL && verb->id != PB_VERIFY)
        pb_ids_enter();
    curl_global_init(CURL_GLOBAL_DEFAULT);
    PB_AUTO_FREE char *data_dir = find_data_dir();
    arguments->build.data_dir = data_dir;
    pb_progress_start();
    int exit_code = verb->run(arguments);
    pb_progress_stop();
    return exit_code;
}

static int dispatch(const char *const *words)
{
    if (!*words)
        return print_usage(stderr), PB_EXIT_USAGE;
    if (pb_equal(*words, "--version"))
        return puts("primusbuild " PB_VERSION), 0;
    bool help = pb_equal(*words, "--help") || pb_equal(*words, "-h") || pb_equal(*words, "help");
    if (help && !words[1])
        return print_usage(stdout), 0;
    const pb_verb *verb;
    PB_AUTO(pb_arguments) arguments = {.build.compression = PB_GZIP};
    if (find_verb(words[help], &verb) < 0)
        return pb_error_report();
    int parsed = pb_arguments_parse(&arguments, verb, help ? PB_ARGV("--help") : words + 1);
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
