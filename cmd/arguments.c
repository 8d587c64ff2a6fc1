/* Parses the flags and operands that follow the verb. */
#include "flags.h"

static void print_help(const pb_verb *verb)
{
    printf("usage: primusbuild %s %s\n\n%s.\n\n", verb->name, verb->usage, verb->summary);
    for (const pb_flag *flag = pb_flags; flag->name; flag++) {
        PB_AUTO_FREE char *usage =
            pb_format("%.*s--%s %s", flag->letter ? 4 : 0, (char[]){'-', flag->letter, ',', ' '},
                      flag->name, flag->operand ?: "");
        PB_AUTO(pb_strings) lines = pb_split(flag->verbs & verb->id ? flag->help : "", "\n");
        PB_EACH (line, lines)
            printf("  %-24s %s\n", line == lines.items ? usage : "", *line);
    }
}

static int find_flag(const pb_verb *verb, const char *word, const pb_flag **found)
{
    PB_AUTO_FREE char *typed = pb_copy_n(word, strcspn(word, "="));
    pb_suggestion suggestion = {.word = typed + strspn(typed, "-")};
    for (const pb_flag *flag = pb_flags; flag->name; flag++) {
        if (!(flag->verbs & verb->id))
            continue;
        *found = flag;
        if (pb_equal(pb_after(typed, "--"), flag->name) ||
            (flag->letter && word[1] == flag->letter && (!word[2] || word[2] == '=')))
            return 0;
        pb_suggestion_offer(&suggestion, flag->name);
    }
    if (suggestion.best)
        return pb_fail_usage("%s has no flag %s; did you mean --%s?", verb->name, typed,
                             suggestion.best);
    return pb_fail_usage("%s has no flag %s; see primusbuild %s --help", verb->name, typed,
                         verb->name);
}

/* Parses the flag `word`, and advances `words` past its value if it takes one. */
static int parse_word(pb_arguments *arguments, const pb_verb *verb, const char *word,
                      const char *const **words)
{
    const char *next = **words;
    const pb_flag *flag;
    PB_TRY(find_flag(verb, word, &flag));
    const char *value = strchr(word, '=') ? strchr(word, '=') + 1 : NULL;
    if (verb->id == PB_BUILD && !flag->operand && pb_equal(value, "false"))
        return 0;
    if (value && !flag->operand && !(verb->id == PB_BUILD && pb_equal(value, "true")))
        return pb_fail_usage("--%s takes no value", flag->name);
    /* An optional value could also be an operand, so it is taken only if it looks like a value. */
    bool is_operand = flag->operand && *flag->operand == '[' && !pb_equal(flag->name, "update") &&
                      next && strcasecmp(next, "true") != 0 && strcasecmp(next, "false") != 0 &&
                      !pb_equal(next, "all") && !pb_after(next, "type=") &&
                      !(pb_equal(flag->name, "hooks") && pb_equal(next, "default"));
    if (!value && flag->operand && next && !pb_after(next, "--") && !is_operand)
        value = *(*words)++;
    if (!value && flag->operand && *flag->operand != '[')
        return pb_fail_usage("--%s needs a value: --%s %s", flag->name, flag->name, flag->operand);
    return flag->set(arguments, value);
}

/* Moves `words` past the flag and its value. Short flags may share a word, as in -qt NAME. */
static int parse_flag(pb_arguments *arguments, const pb_verb *verb, const char *const **words)
{
    const char *word = *(*words)++;
    if (verb->id != PB_BUILD || word[1] == '-' || !word[1] || !word[2] || word[2] == '=')
        return parse_word(arguments, verb, word, words);
    for (const char *letter = word + 1; *letter; letter++) {
        const char alone[] = {'-', *letter, '\0'};
        const pb_flag *flag;
        PB_TRY(find_flag(verb, alone, &flag));
        if (flag->operand && letter[1])
            return flag->set(arguments, letter + 1 + (letter[1] == '='));
        PB_TRY(parse_word(arguments, verb, alone, words));
    }
    return 0;
}

static int check_operands(const pb_arguments *arguments, const pb_verb *verb)
{
    const pb_strings *operands = &arguments->operands;
    if (verb->id == PB_VERIFY)
        return operands->count ? 0 : pb_fail_usage("verify needs a file, folder, wheel or image");
    if (verb->id == PB_INSPECT)
        return operands->count == 1
                   ? 0
                   : pb_fail_usage("inspect takes one image, such as oci:DIR or docker://REF");
    if (verb->id == PB_DIFF)
        return operands->count == 2
                   ? 0
                   : pb_fail_usage("diff takes two images, such as oci:DIR or docker://REF");
    if (verb->id == PB_INIT)
        return operands->count < 2 ? 0 : pb_fail_usage("init takes one git URL or folder");
    if (verb->id == PB_IMPORT)
        return operands->count == 1 ? 0 : pb_fail_usage("import takes one Dockerfile");
    if ((verb->id & (PB_CACHE_DU | PB_CACHE_GC | PB_WORKER | PB_DOCTOR | PB_HOOK_HEALTH)) &&
        operands->count)
        return pb_fail_usage("%s takes only flags, and \"%s\" is not a flag", verb->name,
                             operands->items[0]);
    if (verb->id == PB_BIND && !operands->count)
        return pb_fail_usage("bind needs a command: primusbuild bind -- python train.py");
    if (verb->id == PB_HOOK_LIST && operands->count)
        return pb_fail_usage("hook list takes only flags; a folder goes after --dir");
    if (verb->id == PB_BUILD)
        return operands->count == 1
                   ? 0
                   : pb_fail_usage("build takes one context, as in: primusbuild build .");
    if (!(verb->id & PB_RECIPE_VERBS))
        return 0;
    if (arguments->build.dockerfile.file &&
        (arguments->build.recipe || arguments->build.sets.count))
        return pb_fail_usage(
            "-f takes the place of --recipe; with it, use --build-arg instead of --set");
    if (arguments->build.dockerfile.file)
        return operands->count < 2 || verb->id == PB_RUN
                   ? 0
                   : pb_fail_usage("%s takes one context", verb->name);
    if (arguments->context || arguments->build.dockerfile.has_hooks ||
        arguments->build.dockerfile.no_network)
        return pb_fail_usage("--context, --hooks and --network go with -f DOCKERFILE");
    if (operands->count && verb->id != PB_RUN)
        return pb_fail_usage(
            "%s takes only flags, and \"%s\" is not a flag; a recipe goes after --recipe",
            verb->name, operands->items[0]);
    if (!arguments->build.recipe)
        return pb_fail_usage("%s needs --recipe FILE; uep.yaml is one that is shipped", verb->name);
    if (verb->id == PB_INSTALL && !(arguments->prefix && *arguments->prefix))
        return pb_fail_usage("install needs --prefix DIR");
    return 0;
}

/* Flags for an image's entrypoint can only come from the environment. */
static int parse_inherited_flags(pb_arguments *arguments, const pb_verb *verb)
{
    pb_verb any_hook_verb = {verb->name, PB_HOOK_VERBS};
    arguments->inherited = pb_split(getenv("PRIMUSBUILD_HOOK_FLAGS") ?: "", " \t\r\n");
    for (const char *const *words = (const char *const *)arguments->inherited.items;
         words && *words;)
        if (parse_flag(arguments, &any_hook_verb, &words) < 0)
            return pb_context("PRIMUSBUILD_HOOK_FLAGS");
    return 0;
}

int pb_arguments_parse(pb_arguments *arguments, const pb_verb *verb, const char *const *words)
{
    if (verb->id & PB_HOOK_VERBS)
        PB_TRY(parse_inherited_flags(arguments, verb));
    /* The flags end where a command begins. */
    bool takes_command = verb->id & (PB_RUN | PB_HOOK_VERBS | PB_BIND);
    while (*words && !pb_equal(*words, "--") && (**words == '-' || !takes_command)) {
        if (pb_equal(*words, "--help") || pb_equal(*words, "-h"))
            return print_help(verb), 1;
        if (**words == '-' && !(verb->id == PB_BUILD && pb_equal(*words, "-")))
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
    pb_strings_release(&arguments->build.cache_from);
    pb_strings_release(&arguments->build.cache_to);
    pb_strings_release(&arguments->build.secrets);
    pb_strings_release(&arguments->build.distrusted);
    pb_strings_release(&arguments->build.hidden);
    pb_strings_release(&arguments->build.variants);
    pb_dockerfile_options *file = &arguments->build.dockerfile;
    pb_docker_flags *docker = &arguments->docker;
    pb_strings *const lists[] = {
        &file->arguments,  &file->labels,    &file->contexts,  &file->secret_variables,
        &file->agents,     &file->hosts,     &file->uncached,  &file->hook_dirs,
        &file->ignored,    &docker->tags,    &docker->outputs, &docker->cache_from,
        &docker->cache_to, &docker->secrets, &docker->agents,  &docker->hosts};
    for (size_t i = 0; i < PB_COUNT(lists); i++)
        pb_strings_release(lists[i]);
    pb_strings_release(&arguments->ignore);
    pb_volumes_release(&arguments->volumes);
    pb_strings_release(&arguments->operands);
    pb_strings_release(&arguments->inherited);
    pb_hook_options_release(&arguments->node);
    pb_strings_release(&arguments->build.lock.update);
}
