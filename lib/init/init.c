#include "init/init.h"

#include "core/progress.h"
#include "core/user_files.h"
#include "gpu/host.h"
#include "init/scaffold.h"
#include "sandbox/ids.h"
#include "source/git.h"
#include "source/url.h"
#include "store/store.h"

/* The project's files on this host, and what the recipe calls them. */
typedef struct {
    char *dir;
    char *source, *source_path; /* as in pb_scaffold */
    pb_store store;
    pb_scratch checkout;
} local_tree;

static void local_tree_release(local_tree *self)
{
    free(self->dir);
    free(self->source);
    free(self->source_path);
    pb_scratch_release(&self->checkout);
    pb_store_release(&self->store);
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

static int open_folder(local_tree *self, const char *recipe)
{
    PB_AUTO_FREE char *parent = pb_path_parent(recipe);
    PB_AUTO_FREE char *dir = realpath(parent, NULL);
    if (!dir)
        return pb_fail_usage("there is no folder %s to write the recipe into", parent);
    self->source_path = path_from(dir, self->dir);
    PB_AUTO_FREE char *quoted = pb_recipe_quote(self->source_path);
    PB_AUTO(pb_strings) excluded = {0};
    if (pb_path_within(dir, self->dir))
        pb_strings_take(&excluded, pb_recipe_quote(pb_path_name(recipe)));
    /* Local build output and venvs are excluded: a build would reuse them, or they would ship. */
    static const char *const made[][2] = {
        {".venv", "pyvenv.cfg"}, {"venv", "pyvenv.cfg"}, {"build", "CMakeCache.txt"}};
    for (size_t i = 0; i < PB_COUNT(made); i++) {
        PB_AUTO_FREE char *sign = pb_format("%s/%s/%s", self->dir, made[i][0], made[i][1]);
        if (pb_file_exists(sign))
            pb_strings_addf(&excluded, "%s/*", made[i][0]);
    }
    PB_AUTO_FREE char *list = pb_strings_join(&excluded, ", ");
    self->source = excluded.count ? pb_format("path: %s, exclude: [%s]", quoted, list)
                                  : pb_format("path: %s", quoted);
    return 0;
}

static int open_repository(local_tree *self, const pb_init_request *request, const char *url)
{
    PB_TRY(pb_store_open(&self->store, request->options->cache_dir, pb_ids_mode()));
    PB_TRY(pb_scratch_make(&self->checkout, self->store.work.path));
    pb_git_source git = {self->store.git, url, request->ref, .submodules = true,
                         .offline = request->options->offline};
    pb_commit commit;
    PB_TRY(pb_git_resolve(&git, &commit));
    PB_TRY(pb_git_checkout(&git, &commit, self->checkout.path, NULL));
    PB_AUTO_FREE char *public_url = pb_url_redact(url);
    PB_AUTO_FREE char *quoted = pb_recipe_quote(public_url);
    PB_AUTO_FREE char *ref = pb_recipe_quote(request->ref ?: commit.hex);
    self->source = pb_format("git: %s, %s: %s", quoted, request->ref ? "ref" : "commit", ref);
    self->dir = pb_copy(self->checkout.path);
    return 0;
}

/* Chooses this host's GPUs if the code suits them, and otherwise current data-centre GPUs. */
static int choose_archs(pb_project *project, pb_arch_list *arch)
{
    bool has_cuda = false, has_hip = false, uses_torch = false;
    PB_EACH (subproject, project->subprojects) {
        has_cuda |= subproject->has_cuda;
        has_hip |= subproject->has_hip;
        uses_torch |= pb_subproject_flag(subproject, "uses_torch");
    }
    PB_AUTO_JSON json_t *gpus = pb_host_gpus();
    PB_JSON_EACH (gpu, gpus) {
        const char *name = pb_json_text(gpu, "arch");
        if (pb_after(name, "sm_") ? has_cuda : has_hip)
            PB_TRY(pb_arch_list_parse(arch, name));
    }
    if (arch->count || !(has_cuda || has_hip))
        return 0;
    const char *usual = has_hip && !(has_cuda && uses_torch) ? "gfx942, gfx950" : "sm_80, sm_90";
    pb_project_note(project, NULL, "no GPU of this host suits it, so gpu.arch is a guess: %s",
                    usual);
    return pb_arch_list_parse(arch, usual);
}

static int write_side_files(const pb_scaffold *scaffold, const char *recipe)
{
    PB_AUTO_FREE char *parent = pb_path_parent(recipe);
    PB_AUTO_FREE char *dir = pb_path_join(parent, scaffold->side_folder);
    json_t *files = scaffold->side_files;
    if (json_object_size(files) && pb_file_exists(dir))
        return pb_fail_usage("%s exists; remove it, or name another recipe with --recipe", dir);
    for (void *at = json_object_iter(files); at; at = json_object_iter_next(files, at))
        PB_TRY(pb_file_put(dir, json_object_iter_key(at),
                           json_string_value(json_object_iter_value(at))));
    if (json_object_size(files))
        pb_say("init: wrote %s, which the recipe needs beside it", scaffold->side_folder);
    return 0;
}

static int write_recipe(pb_scaffold *scaffold, const char *path)
{
    PB_TRY(pb_choose_packages(scaffold));
    PB_TRY(write_side_files(scaffold, path));
    PB_AUTO(pb_buffer) text = {0};
    pb_compose_recipe(scaffold, &text);
    PB_TRY(pb_user_file_replace(path, text.data, text.size));
    PB_EACH (subproject, scaffold->project->subprojects) {
        const char *lock = pb_json_text(subproject->python, "lock") ?: "";
        pb_say("init: %s: %s%s%s%s", *subproject->subdir ? subproject->subdir : scaffold->name,
               pb_subproject_is(subproject, "none") ? "runs from its tree" : "builds with ",
               pb_subproject_is(subproject, "none") ? "" : subproject->system,
               *lock ? ", at the versions of " : "", lock);
    }
    PB_EACH (note, scaffold->project->notes)
        pb_say("init: to check: %s", *note);
    pb_say("init: wrote %s; pinning it", path);
    return 0;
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
    PB_AUTO_FREE char *name = pb_recipe_name_of(place);
    *path = options->recipe ? pb_copy(options->recipe) : pb_format("%s.yaml", name);
    if (pb_file_exists(*path))
        return pb_fail_usage("%s exists; name another file with --recipe", *path);
    bool is_git = !folder || request->ref || pb_ends_with(folder, ".git");
    PB_AUTO(local_tree) self = {is_git ? NULL : pb_copy(folder)};
    PB_AUTO_FREE char *shown = pb_url_redact(request->project);
    if ((is_git ? open_repository(&self, request, place) : open_folder(&self, *path)) < 0)
        return pb_error_attribute(shown);
    PB_AUTO(pb_project) project = {self.dir, options->data_dir, is_git};
    if (pb_project_scan(&project) < 0)
        return pb_error_attribute(shown);
    if (!options->arch)
        PB_TRY(choose_archs(&project, &arch));
    const char *file = pb_path_name(*path), *ending = strrchr(file, '.') ?: strchr(file, '\0');
    PB_AUTO_FREE char *side_folder = pb_format("%.*s.requirements", (int)(ending - file), file);
    PB_AUTO(pb_scaffold)
    scaffold = {name, request->base, &project, &arch, self.source, self.source_path, side_folder};
    return write_recipe(&scaffold, *path);
}
