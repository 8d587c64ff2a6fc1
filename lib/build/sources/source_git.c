/* A git source: its pin, and its checkout with what the project needs to know its version. */
#include "build/sources/sources.h"

#include "core/progress.h"
#include "source/url.h"

static pb_git_source git_source(const pb_build *build, const pb_pinned_source *pinned,
                                const pb_strings *sparse)
{
    const pb_source *source = pinned->source;
    return (pb_git_source){build->store.git,
                           pinned->place,
                           source->commit.text ?: source->ref.text,
                           source->submodules != 0,
                           sparse,
                           build->options->offline,
                           .only_for_version = !source->keep_git,
                           .file_time = build->epoch};
}

static pb_strings texts_of(const pb_texts *texts)
{
    pb_strings list = {0};
    PB_EACH (text, *texts)
        pb_strings_add(&list, text->text);
    return list;
}

static bool has_blob(const void *store, const pb_digest *digest)
{
    return pb_store_has_blob(store, digest, -1) && pb_store_check_old_blob(store, digest) == 0;
}

static int check_out(const pb_build *build, const char *owner, const pb_pinned_source *pinned,
                     const char *dir, json_t *submodules, json_t *history)
{
    PB_AUTO(pb_strings) sparse = texts_of(&pinned->source->sparse);
    pb_git_source git = git_source(build, pinned, &sparse);
    pb_lfs_cache lfs = {build->store.blobs, has_blob, &build->store};
    git.lfs = pinned->source->lfs ? &lfs : NULL;
    git.history = history;
    if (pb_git_checkout(&git, &pinned->commit, dir, submodules) == 0)
        return 0;
    return pb_error_is(PB_ERROR_GONE) && owner ? pb_lock_hint_update(build->lock, owner) : -1;
}

int pb_source_check_out(const pb_build *build, const char *owner, const pb_pinned_source *pinned,
                        const char *dir, json_t *submodules)
{
    return check_out(build, owner, pinned, dir, submodules,
                     json_object_get(pinned->pin, "history"));
}

static int find_version_tool(const pb_build *build, const pb_component *component,
                             const pb_pinned_source *pinned, const char **tool)
{
    pb_git_source git = git_source(build, pinned, NULL);
    const char *subdir = component->subdir.text ?: "", *to = pinned->source->to.text;
    subdir = pb_path_within(subdir, to) ? subdir + strlen(to) : "";
    return pb_git_find_version_tool(&git, &pinned->commit, subdir + (*subdir == '/'), tool);
}

/* A pin may date from before the project needed tags, or may have been made offline. */
static int warn_without_tags(const pb_build *build, const pb_component *component,
                             const pb_pinned_source *pinned)
{
    const char *tool;
    PB_TRY(find_version_tool(build, component, pinned, &tool));
    if (tool)
        pb_warn("the source asks git for its version through %s, but its pin has no tags, so that "
                "version will be wrong; run `primusbuild lock --update %s`",
                tool, component->name.text);
    return 0;
}

int pb_source_write_git(const pb_runner *runner, const pb_component *component,
                        const pb_pinned_source *pinned, const char *dir)
{
    const pb_build *build = runner->step->build;
    const char *owner = component->name.text, *tool = pb_json_text(pinned->pin, "version_from");
    json_t *history = json_object_get(pinned->pin, "history");
    bool gets_git = pinned->source->keep_git || (history && pb_runner_has_program(runner, "git"));
    PB_TRY(check_out(build, owner, pinned, dir, NULL, gets_git ? history : NULL));
    if (!history)
        return warn_without_tags(build, component, pinned);
    if (gets_git)
        return 0;
    if (!pb_equal(tool, PB_SETUPTOOLS_SCM))
        return pb_warn("the source asks git for its version through %s, but the build has no git, "
                       "so that version will be wrong; add git to build_packages",
                       tool ?: "its build files"),
               0;
    /* The source may have a file or a symlink of this name. */
    PB_AUTO_FREE char *path = pb_path_join(dir, PB_GIT_ARCHIVAL);
    PB_AUTO_FREE char *text = pb_git_archival(history, &pinned->commit);
    return pb_tree_remove(path) ?: pb_file_write(path, text, strlen(text));
}

static json_t *git_request(const pb_source *source)
{
    json_t *request = json_pack("{s:s}", "kind", "git");
    PB_AUTO_FREE char *url = pb_url_redact(source->git.text);
    PB_AUTO(pb_strings) sparse = texts_of(&source->sparse);
    pb_json_set_text(request, "git", url);
    pb_json_set_text(request, "ref", source->ref.text);
    pb_json_set_text(request, "commit", source->commit.text);
    if (source->submodules == 0)
        json_object_set_new(request, "submodules", json_false());
    if (source->keep_git)
        json_object_set_new(request, "keep_git", json_true());
    if (sparse.count)
        json_object_set_new(request, "sparse", pb_json_from_strings(&sparse));
    return request;
}

static void add_unless_empty(json_t *pin, const char *key, json_t *value)
{
    if (json_object_size(value) || json_array_size(value))
        json_object_set(pin, key, value);
}

int pb_source_resolve_git(const pb_build *build, const pb_component *component,
                          pb_pinned_source *pinned, json_t *pin)
{
    const pb_source *source = pinned->source;
    PB_AUTO(pb_strings) sparse = texts_of(&source->sparse);
    pb_git_source git = git_source(build, pinned, &sparse);
    bool is_cut_off = git.offline && !pb_git_is_local(git.url);
    if (is_cut_off && (!source->commit.text || source->keep_git))
        PB_TRY(pb_build_require_online(build, component->name.text));
    PB_TRY(pb_git_resolve(&git, &pinned->commit));
    PB_AUTO_JSON json_t *submodules = json_object();
    PB_AUTO_JSON json_t *skipped = git.skipped = json_array();
    PB_AUTO_JSON json_t *history = json_object();
    PB_TRY(pb_git_checkout(&git, &pinned->commit, NULL, submodules));
    const char *tool = NULL;
    if (!source->keep_git && !is_cut_off)
        PB_TRY(find_version_tool(build, component, pinned, &tool));
    git.skipped = NULL;
    git.history = history;
    git.pins_history = true;
    if (tool || source->keep_git)
        PB_TRY(pb_git_checkout(&git, &pinned->commit, NULL, NULL));
    const json_t *top = json_object_get(history, PB_GIT_TOP);
    if (json_object_get(top, "shallow") && !json_object_size(json_object_get(top, "tags")))
        pb_warn(
            "%s is a shallow clone that reaches no tag, so a version taken from git may be "
            "wrong; run `git fetch --unshallow --tags` there, and `primusbuild lock --update %s`",
            source->git.text, component->name.text);
    pb_json_set_text(pin, "commit", pinned->commit.hex);
    pb_json_set_text(pin, "version_from", tool);
    add_unless_empty(pin, "submodules", submodules);
    add_unless_empty(pin, "skipped_submodules", skipped);
    add_unless_empty(pin, "history", history);
    return 0;
}

/* As in git, a local folder wins over a host of the same name. */
const char *pb_source_git_place(const pb_build *build, const pb_source *source)
{
    PB_AUTO_FREE char *dir = pb_path_parent(source->git.at.file);
    PB_AUTO_FREE char *path = pb_path_join(dir, source->git.text);
    if (pb_after(source->git.text, "file:") ||
        (!pb_git_is_local(source->git.text) && !pb_is_directory(path)))
        return source->git.text;
    return pb_pool_own(build->pool, realpath(path, NULL) ?: pb_path_absolute(path));
}

int pb_source_pin_git(pb_build *build, const pb_component *component, pb_pinned_source *pinned)
{
    const char *owner = component->name.text;
    pinned->place = pb_source_git_place(build, pinned->source);
    PB_AUTO_JSON json_t *request = git_request(pinned->source);
    PB_TRY(pb_lock_find(build->lock, owner, request, &pinned->pin));
    if (!pinned->pin) {
        PB_AUTO_JSON json_t *made = json_object();
        PB_TRY(pb_source_resolve_git(build, component, pinned, made));
        pinned->pin = pb_lock_add(build->lock, owner, request, PB_STEAL(made));
    }
    const char *hex = pb_json_text(pinned->pin, "commit") ?: "";
    if (!pb_only(hex, PB_HEX) || strlen(hex) + 1 != sizeof pinned->commit.hex ||
        (pinned->source->keep_git && !json_object_get(pinned->pin, "history")))
        return pb_lock_damaged(build->lock, owner);
    memcpy(pinned->commit.hex, hex, sizeof pinned->commit.hex);
    return 0;
}

void pb_source_describe_git(const pb_pinned_source *pinned, pb_buffer *text)
{
    const pb_source *source = pinned->source;
    const json_t *history = json_object_get(pinned->pin, "history");
    pb_buffer_printf(text, "commit %s%s", pinned->commit.hex,
                     source->submodules ? "" : ", no submodules");
    PB_EACH (path, source->sparse)
        pb_buffer_printf(text, ", only \"%s\"", path->text);
    if (json_object_get(pinned->pin, "skipped_submodules"))
        pb_buffer_printf(text, ", only the submodules that git updates");
    if (source->lfs)
        pb_buffer_printf(text, ", LFS content");
    if (history)
        pb_buffer_printf(text, ", %s with tags %s",
                         pb_json_text(pinned->pin, "version_from") ?: ".git",
                         pb_json_digest(history).text);
}
