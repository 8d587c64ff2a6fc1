/* Reads a commit's submodules, and finds the URL of each. */
#include "source/git_internal.h"

#include "core/tree.h"

PB_DEFINE_CLEANUP(git_config_iterator, git_config_iterator_free)

int pb_git_module_settings(const pb_git_module *self, const char *name, json_t *settings)
{
    PB_OWNED(git_object) *file = NULL;
    if (git_object_lookup_bypath(&file, self->root, name, GIT_OBJECT_BLOB) < 0)
        return 0;
    /* libgit2 reads configuration only from files. */
    PB_AUTO(pb_scratch) scratch = {0};
    PB_TRY(pb_scratch_make(&scratch, self->source->mirrors_dir));
    PB_AUTO_FREE char *copy = pb_path_join(scratch.path, "settings");
    const git_blob *blob = (git_blob *)file;
    PB_TRY(pb_file_write(copy, git_blob_rawcontent(blob), git_blob_rawsize(blob)));
    PB_OWNED(git_config) *config = NULL;
    PB_OWNED(git_config_iterator) *entries = NULL;
    if (git_config_open_ondisk(&config, copy) < 0 || git_config_iterator_new(&entries, config) < 0)
        return pb_git_failure(name);
    for (git_config_entry *entry; git_config_next(&entry, entries) == 0;)
        json_object_set_new_nocheck(settings, entry->name, json_string_nocheck(entry->value ?: ""));
    return 0;
}

/* As git does it: each ../ takes one part off the superproject's URL. */
static char *submodule_url(const char *parent, const char *url)
{
    if (!pb_after(url, "./") && !pb_after(url, "../"))
        return pb_copy(url);
    PB_AUTO_FREE char *base = pb_copy_n(parent, strlen(parent) - pb_ends_with(parent, "/"));
    for (; pb_after(url, "./") || pb_after(url, "../"); url = strchr(url, '/') + 1) {
        char *cut = strrchr(base, '/') ?: strrchr(base, ':');
        if (url[1] == '.' && cut)
            cut[*cut == ':'] = '\0';
    }
    return pb_format("%s%s%s", base, pb_ends_with(base, ":") ? "" : "/", url);
}

/* A clone that has the submodule checked out needs no server. Else a relative URL starts at the
 * clone itself, or at its origin if nothing lies there. */
static char *url_for_local_parent(git_repository *parent, const char *parent_url, const char *path,
                                  const char *listed, const pb_commit *commit)
{
    const char *top = git_repository_workdir(parent);
    PB_AUTO_FREE char *inside = top ? pb_path_join(top, path) : NULL;
    PB_OWNED(git_repository) *checked_out = inside ? pb_git_open_local(inside) : NULL;
    if (checked_out && pb_git_find_commit(checked_out, commit->hex, &(pb_commit){0}))
        return PB_STEAL(inside);
    PB_AUTO_FREE char *beside = submodule_url(parent_url, listed);
    PB_OWNED(git_repository) *neighbour = pb_git_open_local(beside);
    PB_AUTO_FREE char *origin = neighbour ? NULL : pb_git_local_origin(parent);
    return origin ? submodule_url(origin, listed) : PB_STEAL(beside);
}

static const char *sibling(const json_t *settings, const char *path_key, const char *name)
{
    PB_AUTO_FREE char *key =
        pb_format("%.*s%s", (int)(strlen(path_key) - strlen("path")), path_key, name);
    return pb_json_text(settings, key);
}

int pb_git_module_find(const pb_git_module *parent, const char *path, const pb_commit *commit,
                       char **url, bool *is_skipped)
{
    PB_AUTO_JSON json_t *settings = json_object();
    PB_TRY(pb_git_module_settings(parent, ".gitmodules", settings));
    const char *key, *listed = NULL, *parent_url = parent->source->url;
    json_t *value;
    json_object_foreach (settings, key, value) {
        PB_AUTO_FREE char *place = pb_path_inside(json_string_value(value));
        if (!listed && pb_after(key, "submodule.") && pb_ends_with(key, ".path") &&
            pb_equal(place, path)) {
            listed = sibling(settings, key, "url");
            *is_skipped = pb_equal(sibling(settings, key, "update"), "none");
        }
    }
    PB_OWNED(git_repository) *local = pb_git_open_local(parent_url);
    if (listed)
        *url = local ? url_for_local_parent(local, parent_url, path, listed, commit)
                     : submodule_url(parent_url, listed);
    return 0;
}
