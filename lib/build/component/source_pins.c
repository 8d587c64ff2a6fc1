#include "build/component/sources.h"

#include "core/progress.h"
#include "source/pypi.h"
#include "source/url.h"

static bool is_local_repository(const char *url)
{
    return url[strcspn(url, ":/")] != ':';
}

static pb_git_source git_source(const pb_build *build, const pb_pinned_source *pinned,
                                const pb_strings *sparse)
{
    const pb_source *source = pinned->source;
    bool local = is_local_repository(pinned->place) || pb_after(pinned->place, "file:");
    return (pb_git_source){
        build->store.git,        pinned->place, source->commit.text ?: source->ref.text,
        source->submodules != 0, sparse,        build->options->offline && !local};
}

static pb_strings texts_of(const pb_texts *texts)
{
    pb_strings list = {0};
    PB_EACH (text, *texts)
        pb_strings_add(&list, text->text);
    return list;
}

int pb_source_check_out(const pb_build *build, const char *owner, const pb_pinned_source *pinned,
                        const char *dir, json_t *submodules)
{
    PB_AUTO(pb_strings) sparse = texts_of(&pinned->source->sparse);
    pb_git_source git = git_source(build, pinned, &sparse);
    if (pb_git_checkout(&git, &pinned->commit, dir, submodules) == 0)
        return 0;
    return git.gone && owner ? pb_lock_hint_update(build->lock, owner) : -1;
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
    if (sparse.count)
        json_object_set_new(request, "sparse", pb_json_from_strings(&sparse));
    return request;
}

static int pin_git(pb_build *build, const char *owner, pb_pinned_source *pinned)
{
    const pb_source *source = pinned->source;
    pinned->place = source->git.text;
    if (is_local_repository(pinned->place)) {
        PB_AUTO_FREE char *dir = pb_path_parent(source->git.at.file);
        PB_AUTO_FREE char *path = pb_path_join(dir, pinned->place);
        pinned->place = pb_pool_own(build->pool, realpath(path, NULL) ?: pb_path_absolute(path));
    }
    PB_AUTO_JSON json_t *request = git_request(source);
    const json_t *pin;
    PB_TRY(pb_lock_find(build->lock, owner, request, &pin));
    if (pin) {
        const char *hex = pb_json_text(pin, "commit") ?: "";
        if (!pb_only(hex, PB_HEX) || strlen(hex) + 1 != sizeof pinned->commit.hex)
            return pb_lock_damaged(build->lock, owner);
        memcpy(pinned->commit.hex, hex, sizeof pinned->commit.hex);
        return 0;
    }
    pb_git_source git = git_source(build, pinned, NULL);
    if (git.offline && !source->commit.text)
        PB_TRY(pb_build_require_online(build, owner));
    PB_AUTO_JSON json_t *submodules = json_object();
    PB_TRY(pb_git_resolve(&git, &pinned->commit));
    PB_TRY(pb_source_check_out(build, NULL, pinned, NULL, submodules));
    pb_lock_add(build->lock, owner, request,
                json_pack("{s:s, s:O*}", "commit", pinned->commit.hex, "submodules",
                          json_object_size(submodules) ? submodules : NULL));
    return 0;
}

static int resolve_download(pb_build *build, const char *owner, pb_pinned_source *pinned,
                            json_t *pin)
{
    const pb_source *source = pinned->source;
    pinned->digest = source->sha256;
    if (source->pypi.text) {
        char *url;
        pb_digest listed = {""};
        PB_TRY(pb_build_require_online(build, owner));
        PB_TRY(pb_pypi_find_sdist(source->pypi.text, &url, &listed));
        pinned->place = pb_pool_own(build->pool, url);
        pinned->digest = *source->sha256.text ? source->sha256 : listed;
        PB_AUTO_FREE char *public_url = pb_url_redact(url);
        pb_json_set_text(pin, "url", public_url);
    }
    if (!*pinned->digest.text)
        PB_TRY(pb_build_download(build, NULL, pinned->place, &pinned->digest));
    pb_json_set_text(pin, "sha256", pb_digest_hex(&pinned->digest));
    return 0;
}

static int pin_download(pb_build *build, const char *owner, pb_pinned_source *pinned)
{
    const pb_source *source = pinned->source;
    const char *kind = source->url.text ? "url" : "pypi";
    pinned->place = source->url.text;
    PB_AUTO_JSON json_t *request = json_pack("{s:s}", "kind", kind);
    PB_AUTO_FREE char *name = pb_url_redact(source->url.text ?: source->pypi.text);
    pb_json_set_text(request, kind, name);
    pb_json_set_text(request, "sha256",
                     *source->sha256.text ? pb_digest_hex(&source->sha256) : NULL);
    const json_t *pin;
    PB_TRY(pb_lock_find(build->lock, owner, request, &pin));
    if (!pin) {
        PB_AUTO_JSON json_t *made = json_object();
        PB_TRY(resolve_download(build, owner, pinned, made));
        pb_lock_add(build->lock, owner, request, PB_STEAL(made));
        return 0;
    }
    const char *url = pb_json_text(pin, "url");
    if (!pinned->place && url)
        pinned->place =
            pb_pool_own(build->pool, pb_url_with_login(url, getenv("PIP_INDEX_URL") ?: "")) ?: url;
    if (!pinned->place || pb_digest_parse(pb_json_text(pin, "sha256"), &pinned->digest) < 0)
        return pb_lock_damaged(build->lock, owner);
    return 0;
}

static int find_local(const pb_build *build, pb_pinned_source *pinned)
{
    const pb_source *source = pinned->source;
    pinned->place = source->path.text
                        ?: pb_build_text(build, "%s/bundled/%s", build->options->data_dir,
                                         source->bundled.text);
    if (source->bundled.text && (!*source->bundled.text || !pb_is_directory(pinned->place)))
        return pb_fail_at(source->bundled.at, "no source \"%s\" is bundled; there is comm",
                          source->bundled.text);
    if (!pb_file_exists(pinned->place))
        return pb_fail_at(source->path.at, "there is no %s; a path is relative to the recipe",
                          pinned->place);
    return 0;
}

int pb_sources_pin(pb_build *build, const pb_component *component, pb_source_set *set)
{
    const char *owner = component->name.text;
    set->component = component;
    PB_POOL_LIST(build->pool, set->sources, component->sources.count);
    PB_POOL_LIST(build->pool, set->patches, component->patches.count);
    PB_EACH (patch, component->patches)
        if (!pb_file_exists(patch->file.text))
            return pb_fail_at(patch->file.at,
                              "there is no patch %s; a path is relative to the recipe",
                              patch->file.text);
    PB_AUTO(pb_task) task;
    pb_task_begin(&task, owner, "pinning");
    PB_EACH (pinned, set->sources) {
        const pb_source *source = pinned->source =
            &component->sources.items[pinned - set->sources.items];
        if (source->path.text || source->bundled.text)
            PB_TRY(find_local(build, pinned));
        else if ((source->git.text ? pin_git : pin_download)(build, owner, pinned) < 0)
            return pb_hint_place(source->at);
    }
    return 0;
}

pb_local pb_source_local(const pb_build *build, const pb_pinned_source *pinned)
{
    pb_local local = pb_build_local(build, pinned->place, &pinned->source->exclude);
    pb_strings_add(&local.patterns, ".git");
    if (pinned->source->bundled.text)
        pb_strings_extend(&local.patterns, PB_ARGV("tests", "build", "__pycache__", "*.egg-info"));
    return local;
}

static int describe_source(const pb_build *build, pb_pinned_source *pinned, pb_buffer *text)
{
    const pb_source *source = pinned->source;
    if (source->git.text) {
        pb_buffer_printf(text, "commit %s%s", pinned->commit.hex,
                         source->submodules ? "" : ", no submodules");
        PB_EACH (path, source->sparse)
            pb_buffer_printf(text, ", only \"%s\"", path->text);
    } else if (source->url.text || source->pypi.text) {
        PB_AUTO_FREE char *name = pb_url_file_name(pinned->place);
        pb_buffer_printf(text, "%s %s, extract %d, strip %d", name, pinned->digest.text,
                         source->extract, source->strip);
    } else {
        PB_AUTO(pb_local) local = pb_source_local(build, pinned);
        PB_TRY(pb_local_digest(&local, build->store.memos, &pinned->digest));
        pb_buffer_printf(text, "%s %s",
                         pb_is_directory(pinned->place) ? "folder" : pb_path_name(pinned->place),
                         pinned->digest.text);
    }
    if (*source->to.text)
        pb_buffer_printf(text, ", to %s", source->to.text);
    return 0;
}

int pb_sources_describe(pb_source_set *set, pb_step *step)
{
    PB_EACH (pinned, set->sources) {
        PB_AUTO(pb_buffer) text = {0};
        PB_TRY(describe_source(step->build, pinned, &text));
        PB_AUTO_FREE char *name = set->sources.count == 1
                                      ? pb_copy("the source")
                                      : pb_format("source %td", pinned - set->sources.items + 1);
        pb_step_input(step, name, "%s", text.data);
    }
    PB_EACH (patch, set->component->patches) {
        pb_digest digest;
        PB_TRY(pb_digest_of_file(patch->file.text, &digest));
        if (*patch->sha256.text && !pb_digest_equal(&digest, &patch->sha256))
            return pb_fail("the patch %s has the wrong checksum\n  expected %s\n  received %s",
                           patch->file.text, patch->sha256.text, digest.text);
        size_t index = patch - set->component->patches.items;
        set->patches.items[index] = digest;
        PB_AUTO_FREE char *name =
            pb_format("patch %zu (%s)", index + 1, pb_path_name(patch->file.text));
        pb_step_input(step, name, "%s strip %d", digest.text, patch->strip);
    }
    return 0;
}

int pb_sources_fetch(const pb_source_set *set, const pb_build *build)
{
    const char *owner = set->component->name.text;
    PB_AUTO(pb_task) task;
    pb_task_begin(&task, owner, "fetching sources");
    PB_EACH (pinned, set->sources) {
        const pb_source *source = pinned->source;
        int result = 0;
        if (source->git.text)
            result =
                pb_source_check_out(build, source->commit.text ? NULL : owner, pinned, NULL, NULL);
        else if (source->url.text || source->pypi.text)
            result = pb_build_download(build, *source->sha256.text ? NULL : owner, pinned->place,
                                       &pinned->digest);
        if (result < 0)
            return pb_hint_place(source->at);
    }
    return 0;
}
