#include "build/component/failure.h"

#include "source/url.h"

static bool wanted_the_network(const char *log)
{
    return strcasestr(log, "name resolution") || strcasestr(log, "resolve host") ||
           strcasestr(log, "failure resolving") || strstr(log, "wget: bad address") ||
           strcasestr(log, "Network is unreachable");
}

/* Adds the failed command's flags that `run` needs in order to find the same step. */
static void add_flags(pb_strings *words, const pb_build_options *options)
{
    pb_strings_extend(words, PB_ARGV("--recipe", options->recipe));
    PB_EACH (set, options->sets)
        pb_strings_extend(words, PB_ARGV("--set", *set));
    if (options->arch)
        pb_strings_extend(words, PB_ARGV("--arch", options->arch));
    if (options->cache_dir)
        pb_strings_extend(words, PB_ARGV("--cache-dir", options->cache_dir));
    PB_EACH (secret, options->secrets) {
        int length = (int)strcspn(*secret, "=");
        pb_strings_add(words, "--secret");
        pb_strings_addf(words, "id=%.*s,src=%s", length, *secret, *secret + length + 1);
    }
    if (options->lock.frozen)
        pb_strings_add(words, "--locked");
    if (options->offline)
        pb_strings_add(words, "--offline");
    if (options->skip_tls_check)
        pb_strings_add(words, "--tls-verify=false");
    if (options->gpus)
        pb_strings_add(words, "--gpus");
}

static char *command_to_open(const pb_step *step)
{
    PB_AUTO(pb_strings) words = pb_split("primusbuild run", " ");
    add_flags(&words, step->build->options);
    pb_strings_extend(&words, PB_ARGV("--step", step->name, "--", "sh"));
    PB_EACH (word, words) {
        PB_AUTO_FREE char *plain = *word;
        size_t name = strcspn(plain, "=") + (strchr(plain, '=') != NULL);
        PB_AUTO_FREE char *value = pb_url_redact(plain + name);
        PB_AUTO_FREE char *shown = pb_format("%.*s%s", (int)name, plain, value);
        *word = pb_shell_quote(shown);
    }
    return pb_strings_join(&words, " ");
}

int pb_explain_failure(const pb_step *step, const pb_runner *runner, bool resumes, bool is_kept)
{
    if (!runner->network && !runner->sandbox.on_host && wanted_the_network(pb_error_message()))
        (void)pb_hint("a step has no network: add what it downloads as a source or a package, "
                      "or set `network: true`");
    if (strstr(pb_error_message(), "Killed signal") || strstr(pb_error_message(), "Error 137"))
        (void)pb_hint("memory may have run out; a higher memory_per_job runs fewer jobs");
    if (resumes)
        (void)pb_hint("the same command resumes in this build tree; --no-resume starts clean");
    if (runner->sandbox.on_host)
        return -1;
    if (runner->secrets.count && !is_kept)
        (void)pb_hint("what it has written holds a secret, so its build tree is not kept");
    PB_AUTO_FREE char *command = command_to_open(step);
    return pb_hint("to open %s: %s", is_kept ? "the failed tree" : "its environment", command);
}
