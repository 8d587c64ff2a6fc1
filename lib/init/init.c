#include "init/init.h"

#include "core/progress.h"
#include "gpu/host.h"
#include "init/compose.h"
#include "sandbox/ids.h"
#include "source/git.h"
#include "source/url.h"
#include "store/store.h"

#include <ctype.h>

static char *name_of(const char *place)
{
    PB_AUTO(pb_strings) parts = pb_split(place, "/:");
    PB_AUTO_FREE char *last = pb_copy(parts.count ? parts.items[parts.count - 1] : "");
    if (pb_ends_with(last, ".git"))
        *strrchr(last, '.') = '\0';
    for (char *c = last; *c; c++)
        *c = strchr(PB_ALNUM "._", *c) ? (char)tolower(*c) : '-';
    const char *name = last + strspn(last, "._-");
    PB_AUTO(pb_strings) reserved = pb_split("base packages build_packages files finish null", " ");
    return pb_format("%.56s%s", name,
                     !*name                            ? "app"
                     : pb_strings_has(&reserved, name) ? "-app"
                                                       : "");
}

/* Both are real paths. */
static char *path_from(const char *dir, const char *target)
{
    PB_AUTO(pb_strings) from = pb_split(dir, "/");
    PB_AUTO(pb_strings) to = pb_split(target, "/");
    size_t shared = 0;
    while (shared < from.count && shared < to.count &&
           pb_equal(from.items[shared], to.items[shared]))
        shared++;
    PB_AUTO(pb_strings) parts = {0};
    for (size_t i = shared; i < from.count; i++)
        pb_strings_add(&parts, "..");
    for (size_t i = shared; i < to.count; i++)
        pb_strings_add(&parts, to.items[i]);
    return parts.count ? pb_strings_join(&parts, "/") : pb_copy(".");
}

static int survey_folder(const pb_init_request *request, const char *folder, const char *recipe,
                         pb_survey *survey, char **source)
{
    PB_AUTO_FREE char *parent = pb_path_parent(recipe);
    PB_AUTO_FREE char *dir = realpath(parent, NULL);
    if (!dir)
        return pb_fail_usage("there is no folder %s to write the recipe into", parent);
    PB_AUTO_FREE char *relative = path_from(dir, folder);
    PB_AUTO_FREE char *quoted = pb_recipe_quote(relative);
    PB_AUTO_FREE char *own = pb_recipe_quote(pb_path_name(recipe));
    *source = pb_path_within(dir, folder) ? pb_format("{path: %s, exclude: [%s]}", quoted, own)
                                          : pb_format("{path: %s}", quoted);
    return pb_survey_tree(survey, folder, request->options->data_dir);
}

static int survey_repository(const pb_init_request *request, const char *url, pb_survey *survey,
                             char **source)
{
    PB_AUTO(pb_store) store = {0};
    PB_AUTO(pb_scratch) tree = {0};
    PB_TRY(pb_store_open(&store, request->options->cache_dir, pb_ids_mode()));
    PB_TRY(pb_scratch_make(&tree, store.work.path));
    pb_git_source git = {store.git, url, request->ref, .submodules = true,
                         .offline = request->options->offline};
    pb_commit commit;
    PB_TRY(pb_git_resolve(&git, &commit));
    PB_TRY(pb_git_checkout(&git, &commit, tree.path, NULL));
    PB_AUTO_FREE char *public_url = pb_url_redact(url);
    PB_AUTO_FREE char *quoted = pb_recipe_quote(public_url);
    PB_AUTO_FREE char *ref = pb_recipe_quote(request->ref ?: commit.hex);
    *source = pb_format("{git: %s, %s: %s}", quoted, request->ref ? "ref" : "commit", ref);
    return pb_survey_tree(survey, tree.path, request->options->data_dir);
}

/* Those of this host's GPUs if the code suits them, else the current data-centre parts. */
static int choose_archs(const pb_survey *survey, pb_arch_list *arch)
{
    PB_AUTO_JSON json_t *gpus = pb_host_gpus();
    PB_JSON_EACH (gpu, gpus) {
        const char *name = pb_json_text(gpu, "arch");
        if (pb_after(name, "sm_") ? survey->has_cuda : survey->has_hip)
            PB_TRY(pb_arch_list_parse(arch, name));
    }
    if (arch->count || !(survey->has_cuda || survey->has_hip))
        return 0;
    bool amd = survey->has_hip && !(survey->has_cuda && pb_survey_needs_torch(survey));
    return pb_arch_list_parse(arch, amd ? "gfx942 gfx950" : "sm_80 sm_90");
}

int pb_init_write_recipe(const pb_init_request *request, char **path)
{
    const pb_build_options *options = request->options;
    PB_AUTO(pb_arch_list) arch = {0};
    if (options->arch)
        PB_TRY(pb_arch_list_parse_flag(&arch, options->arch));
    PB_AUTO_FREE char *folder =
        pb_is_directory(request->project) ? realpath(request->project, NULL) : NULL;
    if (!folder && !strchr(request->project, ':'))
        return pb_fail_usage("%s is neither a folder nor a git URL", request->project);
    const char *place = folder ?: request->project;
    PB_AUTO_FREE char *name = name_of(place);
    *path = options->recipe ? pb_copy(options->recipe) : pb_format("%s.yaml", name);
    if (pb_file_exists(*path))
        return pb_fail_usage("%s exists; name another file with --recipe", *path);
    PB_AUTO(pb_survey) survey = {0};
    PB_AUTO_FREE char *source = NULL;
    PB_AUTO_FREE char *shown = pb_url_redact(request->project);
    if ((folder && !request->ref && !pb_ends_with(folder, ".git")
             ? survey_folder(request, folder, *path, &survey, &source)
             : survey_repository(request, place, &survey, &source)) < 0)
        return pb_error_attribute(shown);
    if (!options->arch)
        PB_TRY(choose_archs(&survey, &arch));
    PB_AUTO(pb_buffer) text = {0};
    PB_TRY(
        pb_compose_recipe(&(pb_recipe_plan){name, source, request->base, &survey, &arch}, &text));
    PB_TRY(pb_file_replace(*path, text.data, text.size));
    pb_say("init: wrote %s, with a %s build; pinning it", *path, survey.system);
    return 0;
}
