/* The verbs and the start-up code that primusbuild has and primusbuild-node lacks. */
#include "flags.h"

#include "core/progress.h"
#include "core/user_files.h"
#include "report/github.h"
#include "report/signing.h"
#include "sandbox/ids.h"
#include "sandbox/isolation.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <signal.h>

#define RECIPE "--recipe FILE [FLAG]..."

static const pb_verb verbs[] = {
    {"image", PB_IMAGE, pb_verb_image, RECIPE, "Build a recipe's image, and print its digest"},
    {"build", PB_BUILD, pb_verb_image, "[-f FILE] [-t REF] [FLAG]... CONTEXT",
     "Build a Dockerfile, as `docker build` does"},
    {"lock", PB_LOCK, pb_verb_lock, RECIPE, "Pin the recipe's inputs in its lock file"},
    {"fetch", PB_FETCH, pb_verb_fetch, RECIPE, "Fill the cache, so that --offline works"},
    {"plan", PB_PLAN, pb_verb_plan, RECIPE, "Do a dry run: list the steps that would run, and why"},
    {"run", PB_RUN, pb_verb_run, RECIPE " [-- COMMAND...]",
     "Run a command in the image, or in a step's environment"},
    {"install", PB_INSTALL, pb_verb_install, "--prefix DIR " RECIPE,
     "Build the components on this host, with a modulefile"},
    {"init", PB_INIT, pb_verb_init, "[GIT-URL | FOLDER] [FLAG]...",
     "Write a pinned recipe for a project"},
    {"import", PB_IMPORT, pb_verb_import, "DOCKERFILE [FLAG]...",
     "Write a recipe from a Dockerfile"},
    {"dockerfile", PB_DOCKERFILE, pb_verb_dockerfile, RECIPE, "Print the recipe as a Dockerfile"},
    {"inspect", PB_INSPECT, pb_verb_inspect, "IMAGE [FLAG]...",
     "Show what an image holds, and what takes its space"},
    {"diff", PB_DIFF, pb_verb_diff, "IMAGE IMAGE [FLAG]...",
     "Show what has changed from one image to another"},
    {"cache du", PB_CACHE_DU, pb_verb_cache_du, "[FLAG]...",
     "Show how much disk space the cache uses"},
    {"cache gc", PB_CACHE_GC, pb_verb_cache_gc, "[FLAG]...", "Shrink the cache, by size or by age"},
    {"doctor", PB_DOCTOR, pb_verb_doctor, "[FLAG]...",
     "Check that this host can build, and say how to fix what it lacks"},
    {"worker", PB_WORKER, pb_verb_worker, "",
     "Build one step in a Slurm job; only --executor slurm calls this"},
};

const pb_verbs pb_builder_verbs = {verbs, PB_COUNT(verbs)};

const char pb_introduction[] = "Builds pinned, reproducible GPU training images, with no daemon.\n"
                               "Try `primusbuild image --recipe uep.yaml`.";

int pb_run_builder_verb(const pb_verb *verb, pb_arguments *arguments)
{
    pb_umask_save();
    pb_signing_set_secrets_aside(&arguments->build);
    /* A worker's errors reach the CI job through the build that started it. */
    if (verb->id != PB_WORKER)
        pb_github_watch();
    /* Otherwise a file that is opened later could take a closed stream's number, and our
     * messages. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    /* A build on the host must see the user's real ids, and the other three verbs run no step. */
    if (!(verb->id & (PB_INSTALL | PB_VERIFY | PB_INSPECT | PB_DIFF)))
        pb_ids_enter();
    curl_global_init(CURL_GLOBAL_DEFAULT);
    pb_progress_start();
    PB_OWNED(pb_pool) *pool = pb_pool_new();
    int exit_code =
        pb_isolation_set(arguments->isolation ?: pb_getenv("PRIMUSBUILD_ISOLATION")) < 0 ||
                pb_docker_flags_apply(verb, arguments, pool) < 0
            ? pb_error_report()
        : verb->id & PB_RECIPE_VERBS && arguments->build.recipe ? pb_run_variants(verb, arguments)
                                                                : verb->run(arguments);
    pb_progress_stop();
    pb_github_annotate(NULL);
    return exit_code;
}
