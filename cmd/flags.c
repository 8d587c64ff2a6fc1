#include "verbs.h"

enum {
    IMAGES = PB_IMAGE | PB_LOCK | PB_FETCH | PB_PLAN | PB_RUN,
    RECIPES = IMAGES | PB_INSTALL,
    BUILDS = PB_IMAGE | PB_INSTALL,
    ALL = RECIPES | PB_VERIFY | PB_INIT,
};
enum { MOST_JOBS = 4096 };

#define SETTER(name) static int name(pb_arguments *arguments, const char *value)

#define TEXT_SETTER(name, field)                                                                   \
    SETTER(name)                                                                                   \
    {                                                                                              \
        arguments->field = value;                                                                  \
        return 0;                                                                                  \
    }
#define LIST_SETTER(name, field)                                                                   \
    SETTER(name)                                                                                   \
    {                                                                                              \
        pb_strings_add(&arguments->field, value);                                                  \
        return 0;                                                                                  \
    }
#define SWITCH_SETTER(name, field)                                                                 \
    SETTER(name)                                                                                   \
    {                                                                                              \
        arguments->field = true;                                                                   \
        return 0;                                                                                  \
    }

/* clang-format off */
TEXT_SETTER(set_recipe, build.recipe)
TEXT_SETTER(set_step, step)
TEXT_SETTER(set_prefix, prefix)
TEXT_SETTER(set_ref, ref)
TEXT_SETTER(set_base, base)
LIST_SETTER(add_output, build.outputs)
LIST_SETTER(add_report, build.reports)
LIST_SETTER(add_ignored, ignore)
SWITCH_SETTER(set_locked, build.lock.frozen)
SWITCH_SETTER(set_offline, build.offline)
SWITCH_SETTER(set_no_resume, build.no_resume)
SWITCH_SETTER(set_no_tests, build.no_tests)
SWITCH_SETTER(set_allow_ptx, allow_ptx)
SWITCH_SETTER(set_json, json)
/* clang-format on */

SETTER(set_gpus)
{
    arguments->build.gpus = true;
    return !value || pb_equal(value, "all")
               ? 0
               : pb_fail_usage("--gpus hands over all GPUs; choose among them with "
                               "CUDA_VISIBLE_DEVICES or HIP_VISIBLE_DEVICES");
}

SETTER(add_variable)
{
    PB_AUTO_FREE char *name = pb_copy_n(value, strcspn(value, "="));
    if (!*name || !strchr(value, '='))
        return pb_fail_usage("--set takes VAR=VALUE");
    pb_env_set(&arguments->build.sets, name, value + strlen(name) + 1);
    return 0;
}

SETTER(set_arch)
{
    if (arguments->build.arch)
        return pb_fail_usage("--arch is given twice; write one list, as in gfx942,gfx950");
    arguments->build.arch = value;
    return 0;
}

SETTER(set_jobs)
{
    long jobs = strtol(value, NULL, 10);
    if (!pb_only(value, PB_DIGITS) || jobs < 1 || jobs > MOST_JOBS)
        return pb_fail_usage("--jobs takes a number from 1 to %d, not \"%s\"", MOST_JOBS, value);
    arguments->build.jobs = (int)jobs;
    return 0;
}

SETTER(set_cache_dir)
{
    arguments->build.cache_dir = value;
    return *value ? 0 : pb_fail_usage("--cache-dir is empty; name a folder");
}

SETTER(set_compression)
{
    bool zstd = strcasecmp(value, "zstd") == 0;
    if (!zstd && strcasecmp(value, "gzip") != 0)
        return pb_fail_usage("--compression takes gzip or zstd, not \"%s\"", value);
    arguments->build.compression = zstd ? PB_ZSTD : PB_GZIP;
    return 0;
}

SETTER(set_tls_verify)
{
    if (value && strcasecmp(value, "true") != 0 && strcasecmp(value, "false") != 0)
        return pb_fail_usage("--tls-verify takes true or false, not \"%s\"", value);
    arguments->build.skip_tls_check = value && strcasecmp(value, "false") == 0;
    return 0;
}

SETTER(add_update)
{
    if (value)
        pb_strings_add(&arguments->build.lock.update, value);
    arguments->build.lock.update_all |= !value;
    return 0;
}

SETTER(set_executor)
{
    return pb_equal(value, "local")
               ? 0
               : pb_fail_usage(
                     "--executor %s is not supported by this release, which has only local", value);
}

/* An operand in brackets may be left out. A flag with no setter is not in this release. */
static const struct flag {
    const char *name, *operand;
    unsigned verbs;
    int (*set)(pb_arguments *arguments, const char *value);
    const char *help;
} flags[] = {
    {"recipe", "FILE", RECIPES, set_recipe, "the recipe: a file, or the name of a shipped one"},
    {"recipe", "FILE", PB_INIT, set_recipe, "the file to write (default: NAME.yaml)"},
    {"prefix", "DIR", PB_INSTALL, set_prefix, "the folder to install into"},
    {"ref", "REF", PB_INIT, set_ref, "the branch or tag (default: the default branch)"},
    {"base", "BASE", PB_INIT, set_base, "the base (default: a Debian that suits the project)"},
    {"output", "DEST", PB_IMAGE | PB_PLAN, add_output,
     "oci:DIR[:TAG], oci-archive:FILE, docker-archive:FILE or\n"
     "                           docker://REF; repeatable (default: oci:NAME.oci:latest)"},
    {"step", "NAME", PB_RUN, set_step, "open this component's build environment, not the image"},
    {"update", "[NAME]", PB_LOCK, add_update,
     "move the pins of NAME (a component, base, packages or\n"
     "                           build_packages), or all pins; repeatable"},
    {"set", "VAR=VALUE", RECIPES, add_variable, "override one of the recipe's vars; repeatable"},
    {"arch", "LIST", RECIPES, set_arch, "override gpu.arch, as in gfx942,gfx950"},
    {"arch", "LIST", PB_INIT, set_arch, "the archs to build for, as in gfx942,gfx950"},
    {"arch", "LIST", PB_VERIFY, set_arch, "fail unless all code serves these, as in gfx942,gfx950"},
    {"allow-ptx", NULL, PB_VERIFY, set_allow_ptx, "let PTX stand in for an arch's own code"},
    {"ignore", "PATTERN", PB_VERIFY, add_ignored, "files that are meant to be partial; repeatable"},
    {"gpus", "[all]", BUILDS | PB_PLAN | PB_RUN, set_gpus,
     "give checks, tests and `run` the host's GPUs"},
    {"no-tests", NULL, BUILDS | PB_PLAN, set_no_tests, "leave out the components' tests"},
    {"no-resume", NULL, BUILDS | PB_RUN, set_no_resume, "discard the build trees of earlier tries"},
    {"report", "FILE", BUILDS, add_report, "write a report as .md, .json or .html; repeatable"},
    {"jobs", "N", RECIPES, set_jobs, "steps to build side by side (default: one for each core)"},
    {"cache-dir", "DIR", ALL, set_cache_dir, "the cache (default: ~/.cache/primusbuild)"},
    {"compression", "KIND", IMAGES, set_compression, "gzip (the default) or zstd"},
    {"locked", NULL, RECIPES, set_locked, "fail if the lock file lacks a pin or would change"},
    {"offline", NULL, ALL, set_offline, "use only what is in the cache"},
    {"tls-verify", "[BOOL]", ALL, set_tls_verify,
     "false allows any certificate, and plain HTTP, for registries"},
    {"json", NULL, BUILDS | PB_PLAN | PB_VERIFY, set_json, "print the result as one JSON object"},
    {"executor", "KIND", PB_IMAGE, set_executor},
    {"cache-from", "DEST", PB_IMAGE},
    {"cache-to", "DEST", PB_IMAGE},
    {"secret", "SPEC", PB_IMAGE},
};

static void print_help(const pb_verb *verb)
{
    printf("usage: primusbuild %s %s\n\n%s.\n\n", verb->name, verb->usage, verb->summary);
    for (const struct flag *flag = flags; flag < flags + PB_COUNT(flags); flag++) {
        PB_AUTO_FREE char *usage = pb_format("--%s %s", flag->name, flag->operand ?: "");
        if (flag->help && (flag->verbs & verb->id))
            printf("  %-24s %s\n", usage, flag->help);
    }
}

static int find_flag(const pb_verb *verb, const char *word, const struct flag **found)
{
    PB_AUTO_FREE char *typed = pb_copy_n(word, strcspn(word, "="));
    pb_suggestion suggestion = {.word = typed + strspn(typed, "-")};
    for (const struct flag *flag = flags; flag < flags + PB_COUNT(flags); flag++) {
        if (!(flag->verbs & verb->id))
            continue;
        *found = flag;
        if (pb_equal(pb_after(typed, "--"), flag->name))
            return flag->set ? 0 : pb_fail_usage("%s is not supported by this release", typed);
        pb_suggestion_offer(&suggestion, flag->name);
    }
    if (suggestion.best)
        return pb_fail_usage("%s has no flag %s; did you mean --%s?", verb->name, typed,
                             suggestion.best);
    return pb_fail_usage("%s has no flag %s; see primusbuild %s --help", verb->name, typed,
                         verb->name);
}

/* Moves `words` past the flag and its value. */
static int parse_flag(pb_arguments *arguments, const pb_verb *verb, const char *const **words)
{
    const char *word = *(*words)++, *next = **words;
    const struct flag *flag;
    PB_TRY(find_flag(verb, word, &flag));
    const char *value = strchr(word, '=') ? strchr(word, '=') + 1 : NULL;
    if (value && !flag->operand)
        return pb_fail_usage("--%s takes no value", flag->name);
    /* Where an operand may follow, an optional value is taken only if it reads as one. */
    bool is_operand = flag->operand && *flag->operand == '[' && flag->set != add_update && next &&
                      strcasecmp(next, "true") != 0 && strcasecmp(next, "false") != 0 &&
                      !pb_equal(next, "all");
    if (!value && flag->operand && next && !pb_after(next, "--") && !is_operand)
        value = *(*words)++;
    if (!value && flag->operand && *flag->operand != '[')
        return pb_fail_usage("--%s needs a value: --%s %s", flag->name, flag->name, flag->operand);
    return flag->set(arguments, value);
}

static int check_operands(const pb_arguments *arguments, const pb_verb *verb)
{
    const pb_strings *operands = &arguments->operands;
    if (verb->id == PB_VERIFY)
        return operands->count ? 0 : pb_fail_usage("verify needs a file, folder, wheel or image");
    if (verb->id == PB_INIT)
        return operands->count < 2 ? 0 : pb_fail_usage("init takes one git URL or folder");
    if (operands->count && verb->id != PB_RUN)
        return pb_fail_usage(
            "%s takes only flags, and \"%s\" is none; a recipe goes after --recipe", verb->name,
            operands->items[0]);
    if (!arguments->build.recipe)
        return pb_fail_usage("%s needs --recipe FILE; uep.yaml is one that is shipped", verb->name);
    if (verb->id == PB_INSTALL && !(arguments->prefix && *arguments->prefix))
        return pb_fail_usage("install needs --prefix DIR");
    return 0;
}

int pb_arguments_parse(pb_arguments *arguments, const pb_verb *verb, const char *const *words)
{
    /* The flags of `run` end where its command begins. */
    while (*words && !pb_equal(*words, "--") && (**words == '-' || verb->id != PB_RUN)) {
        if (pb_equal(*words, "--help") || pb_equal(*words, "-h"))
            return print_help(verb), 1;
        if (**words == '-')
            PB_TRY(parse_flag(arguments, verb, &words));
        else
            pb_strings_add(&arguments->operands, *words++);
    }
    pb_strings_extend(&arguments->operands, words + pb_equal(*words, "--"));
    PB_TRY(check_operands(arguments, verb));
    const pb_lock_policy *lock = &arguments->build.lock;
    if (lock->frozen && (lock->update_all || lock->update.count))
        return pb_fail_usage("--locked forbids what --update does; leave out one of them");
    return 0;
}

void pb_arguments_release(pb_arguments *arguments)
{
    pb_strings_release(&arguments->build.sets);
    pb_strings_release(&arguments->build.outputs);
    pb_strings_release(&arguments->build.reports);
    pb_strings_release(&arguments->ignore);
    pb_strings_release(&arguments->operands);
    pb_strings_release(&arguments->build.lock.update);
}
