#include "recipe/decode.h"

#include <ctype.h>

static int decode_commit(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    pb_text *commit = field;
    PB_TRY(pb_decode_text(recipe, node, commit));
    for (char *c = (char *)commit->text; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    size_t length = strlen(commit->text);
    if (!pb_only(commit->text, PB_HEX) || length < 7 || length > 40)
        return pb_fail_at(node->at, "a commit is 7 to 40 hex digits; give a branch or tag as ref");
    return 0;
}

static int decode_sparse(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    return PB_DECODE_LIST(recipe, node, *(pb_texts *)field, pb_decode_inner_path);
}

static int check_options(const pb_yaml *node, const char *kind)
{
    static const struct {
        const char *key, *kinds;
    } options[] = {
        {"ref", "git"},           {"commit", "git"},         {"submodules", "git"},
        {"sparse", "git"},        {"sha256", "url or pypi"}, {"extract", "url or pypi"},
        {"strip", "url or pypi"}, {"exclude", "path"},       {"lfs", "git"},
        {"keep_git", "git"},
    };
    for (size_t i = 0; i < PB_COUNT(options); i++) {
        const pb_yaml *value = pb_yaml_get(node, options[i].key);
        if (value && !strstr(options[i].kinds, kind))
            return pb_fail_at(value->at, "\"%s\" belongs to a %s source, and this is a %s source",
                              options[i].key, options[i].kinds, kind);
    }
    return 0;
}

static int decode_source(pb_recipe *recipe, const pb_yaml *node, pb_source *source)
{
    enum { KINDS = 5 }; /* the first keys of the table */
    static const pb_key keys[] = {
        {"git", pb_decode_text, offsetof(pb_source, git)},
        {"url", pb_decode_text, offsetof(pb_source, url)},
        {"pypi", pb_decode_text, offsetof(pb_source, pypi)},
        {"path", pb_decode_host_path, offsetof(pb_source, path)},
        {"bundled", pb_decode_inner_path, offsetof(pb_source, bundled)},
        {"ref", pb_decode_text, offsetof(pb_source, ref)},
        {"commit", decode_commit, offsetof(pb_source, commit)},
        {"sha256", pb_decode_sha256, offsetof(pb_source, sha256)},
        {"to", pb_decode_inner_path, offsetof(pb_source, to)},
        {"extract", pb_decode_choice, offsetof(pb_source, extract)},
        {"strip", pb_decode_count, offsetof(pb_source, strip)},
        {"submodules", pb_decode_choice, offsetof(pb_source, submodules)},
        {"lfs", pb_decode_flag, offsetof(pb_source, lfs)},
        {"keep_git", pb_decode_flag, offsetof(pb_source, keep_git)},
        {"sparse", decode_sparse, offsetof(pb_source, sparse)},
        {"exclude", pb_decode_texts, offsetof(pb_source, exclude)},
        {0},
    };
    *source = (pb_source){node->at, .to = {""}, .extract = -1, .strip = -1, .submodules = -1};
    if (node->kind == PB_YAML_SCALAR)
        return pb_fail_at(node->at,
                          "a source is a map, such as {git: URL, ref: main} or {path: .}");
    PB_TRY(pb_decode_map(recipe, node, keys, source));
    const char *kind = NULL;
    for (size_t i = 0; i < KINDS; i++) {
        if (!pb_yaml_get(node, keys[i].name))
            continue;
        if (kind)
            return pb_fail_at(node->at, "this source has both %s and %s; keep one, or write a list",
                              kind, keys[i].name);
        kind = keys[i].name;
    }
    if (!kind)
        return pb_fail_at(node->at, "a source needs one of git, url, pypi, path and bundled");
    if (source->ref.text && source->commit.text)
        return pb_fail_at(source->commit.at, "this source has both ref and commit; keep one");
    if (source->pypi.text && !strstr(source->pypi.text, "=="))
        return pb_fail_at(source->pypi.at, "write a pypi source as NAME==VERSION");
    if (source->url.text && !strstr(source->url.text, "://"))
        return pb_fail_at(source->url.at, "this is not a URL; for a local file, use path");
    return check_options(node, kind);
}

int pb_decode_sources(pb_recipe *recipe, const pb_yaml *node, void *field)
{
    pb_component *component = field;
    if (pb_equal(node->text, "none"))
        return 0;
    return PB_DECODE_LIST(recipe, node, component->sources, decode_source);
}
