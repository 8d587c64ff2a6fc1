/* Runs a verb once for each variant of a matrix. They share steps through the cache. */
#include "verbs.h"

#include "core/progress.h"
#include "recipe/matrix.h"

static int run_variant(const pb_verb *verb, const pb_arguments *common, const pb_variant *variant)
{
    pb_arguments own = *common;
    PB_AUTO(pb_strings) sets = {0};
    pb_strings_extend(&sets, (const char *const *)common->build.sets.items);
    PB_EACH (set, variant->sets) {
        PB_AUTO_FREE char *name = pb_copy_n(*set, strcspn(*set, "="));
        pb_env_set(&sets, name, *set + strlen(name) + 1);
    }
    own.build.sets = sets;
    own.build.arch = variant->arch ?: own.build.arch;
    own.build.variant = variant->name;
    pb_say("variant: %s", variant->name);
    pb_progress_start();
    int exit_code = verb->run(&own);
    pb_progress_stop();
    pb_strings_release(&own.build.distrusted);
    return exit_code;
}

static int refuse_several(const pb_verb *verb, const pb_variants *variants)
{
    (void)pb_fail_usage(
        "%s takes one variant, and the matrix leaves %zu; choose with --set and --arch", verb->name,
        variants->count);
    return pb_error_report();
}

int pb_run_variants(const pb_verb *verb, pb_arguments *arguments)
{
    pb_build_options *options = &arguments->build;
    PB_OWNED(pb_pool) *pool = pb_pool_new();
    PB_AUTO_FREE char *shipped = pb_path_join(options->data_dir, "recipes");
    pb_variants all, chosen;
    if (pb_recipe_variants(pool, options->recipe, shipped, &(pb_strings){0}, NULL, &all) < 0 ||
        (all.count && pb_recipe_variants(pool, options->recipe, shipped, &options->sets,
                                         options->arch, &chosen) < 0))
        return pb_error_report();
    if (!all.count)
        return verb->run(arguments);
    if (chosen.count > 1 && (verb->id & (PB_RUN | PB_INSTALL | PB_DOCKERFILE)))
        return refuse_several(verb, &chosen);
    PB_EACH (variant, all)
        pb_strings_add(&options->variants, variant->name);
    PB_AUTO_JSON json_t *pins = json_object();
    options->lock.variant_pins = pins;
    PB_AUTO_JSON json_t *results = arguments->results = json_array();
    int exit_code = 0;
    pb_progress_stop();
    for (size_t i = 0; i < chosen.count && exit_code != PB_EXIT_USAGE; i++) {
        options->lock.keeps_others = exit_code || chosen.count < all.count || i + 1 < chosen.count;
        exit_code = run_variant(verb, arguments, &chosen.items[i]) ?: exit_code;
    }
    PB_AUTO_JSON json_t *result = json_pack("{s:O}", "variants", results);
    if (arguments->json && exit_code != PB_EXIT_USAGE)
        pb_json_print(result);
    return exit_code;
}

void pb_print_result(const pb_arguments *arguments, json_t *result)
{
    if (!arguments->results)
        return pb_json_print(result);
    pb_json_set_text(result, "name", arguments->build.variant);
    json_array_append(arguments->results, result);
}
