/* Writes the commands that check out a git source. */
#include "dockerfile/write_sources.h"

#include "source/git_script.h"
#include "source/url.h"

#define REMOVE_GIT "-name .git -prune -exec rm -rf {} +\n"

static const json_t *pin_of(const pb_writing *self, const char *owner, const pb_source *source)
{
    PB_AUTO_FREE char *url = pb_url_redact(source->git.text);
    return pb_writing_pin(self, owner,
                          json_pack("{s:s, s:s?, s:s?}", "git", url, "ref", source->ref.text,
                                    "commit", source->commit.text));
}

/* The pinned tags take the place of those that upstream has now. */
static void pin_tags(const pb_writing *self, const char *dir, const json_t *history,
                     pb_buffer *script)
{
    pb_buffer_printf(script,
                     "(\ncd ./%s\ngit for-each-ref --format='delete %%(refname)' | git update-ref "
                     "--no-deref --stdin\n"
                     "git remote remove origin\n",
                     WORD(dir));
    const char *name;
    json_t *tag;
    json_object_foreach (json_object_get(history, "tags"), name, tag) {
        PB_AUTO(pb_strings) words = pb_split(json_string_value(tag) ?: "", " ");
        const char *ref = WORD(pb_build_text(self->build, "refs/tags/%s", name));
        if (words.count > 1)
            pb_buffer_printf(
                script, "git update-ref %s $(printf %%s %s | git hash-object -t tag -w --stdin)\n",
                ref,
                WORD(pb_build_text(self->build, PB_GIT_TAG_FORMAT, words.items[0], name,
                                   words.items[1], name)));
        else if (words.count)
            pb_buffer_printf(script, "git update-ref %s %s\n", ref, WORD(words.items[0]));
    }
    pb_buffer_printf(script, ")\n");
}

int pb_writing_git(const pb_writing *self, const char *owner, const pb_source *source,
                   pb_buffer *script)
{
    if (pb_git_is_local(pb_source_git_place(self->build, source)))
        return pb_fail_at(source->git.at, "a Dockerfile cannot clone a repository on this host; "
                                          "give its URL, or use a path source");
    PB_AUTO_FREE char *url = pb_url_redact(source->git.text);
    const json_t *pin = pin_of(self, owner, source);
    const char *commit = pb_json_text(pin, "commit") ?: source->commit.text;
    json_t *history = json_object_get(pin, "history"), *module;
    pb_writing_require_tool(script, "git");
    if (source->lfs)
        pb_writing_require_tool(script, "git-lfs");
    pb_buffer_printf(
        script,
        "export GIT_LFS_SKIP_SMUDGE=1\ngit clone --no-checkout -- %s /fetched\ncd /fetched\n",
        WORD(url));
    if (!commit)
        pb_buffer_printf(script, "git fetch origin -- %s\n", WORD(source->ref.text ?: "HEAD"));
    else
        pb_buffer_printf(script, "git cat-file -e %s || git fetch origin -- %s\n", WORD(commit),
                         WORD(commit));
    if (source->sparse.count)
        pb_buffer_printf(script, "git sparse-checkout set --no-cone --");
    PB_EACH (path, source->sparse)
        pb_buffer_printf(script, " /%s%s", WORD(path->text),
                         path + 1 == source->sparse.items + source->sparse.count ? "\n" : "");
    PB_AUTO_FREE char *finish = pb_git_post_clone_script(source->lfs, history && !source->keep_git);
    pb_buffer_printf(script, "git checkout --detach %s\n%s%s", commit ? WORD(commit) : "FETCH_HEAD",
                     source->submodules ? "git submodule update --init --recursive\n" : "", finish);
    const char *dir;
    json_object_foreach (history, dir, module)
        pin_tags(self, dir, module, script);
    if (!history && !source->keep_git)
        pb_buffer_printf(script, "find . " REMOVE_GIT);
    return 0;
}

void pb_writing_versions(const pb_writing *self, const pb_component *component, const char *root,
                         pb_buffer *script)
{
    PB_EACH (source, component->sources) {
        const json_t *pin = source->git.text ? pin_of(self, component->name.text, source) : NULL;
        const char *tool = pb_json_text(pin, "version_from");
        if (!tool)
            continue;
        const char *dir = WORD(pb_pool_own(self->build->pool, pb_path_join(root, source->to.text)));
        pb_commit commit;
        snprintf(commit.hex, sizeof commit.hex, "%s", pb_json_text(pin, "commit") ?: "");
        PB_AUTO_FREE char *archival = pb_git_archival(json_object_get(pin, "history"), &commit);
        pb_buffer_printf(script, "if ! command -v git >/dev/null; then\nfind %s " REMOVE_GIT, dir);
        if (pb_equal(tool, PB_SETUPTOOLS_SCM))
            pb_buffer_printf(script, "printf %%s %s >%s/" PB_GIT_ARCHIVAL "\nfi\n", WORD(archival),
                             dir);
        else
            pb_buffer_printf(script,
                             "echo 'warning: without git, the version will be wrong' >&2\nfi\n");
    }
}
