#include "hook/rebuild.h"

#include "core/file.h"
#include "hook/job.h"
#include "source/git_script.h"
#include "source/patch.h"

#include <ctype.h>

enum { COMMIT_DIGITS = 40 };

static int git(pb_rebuild *self, const char *dir, const char *const *arguments)
{
    if (!pb_node_find_program(self->node, "git"))
        return pb_fail("another ref of %s comes through git, which the image lacks", self->name),
               pb_hint("add git to the recipe's packages");
    PB_AUTO(pb_strings)
    argv = pb_split("git -c advice.detachedHead=false -c core.autocrlf=false", " ");
    PB_AUTO(pb_strings) env = pb_split("GIT_TERMINAL_PROMPT=0 GIT_LFS_SKIP_SMUDGE=1", " ");
    pb_strings_extend(&argv, arguments);
    return pb_rebuild_run(self, pb_node_text(self->node, "git %s", *arguments), dir, &env,
                          (const char *const *)argv.items);
}

static bool is_commit(const char *text)
{
    return strlen(text) == COMMIT_DIGITS && pb_only(text, PB_HEX "ABCDEF");
}

/* Resolves a ref in git's own order of precedence. An annotated tag resolves to its commit. */
static int resolve(pb_rebuild *self, const char *url, const char *ref)
{
    static const char *const forms[][2] = {
        {"", "^{}"}, {"", ""}, {"refs/tags/", "^{}"}, {"refs/tags/", ""}, {"refs/heads/", ""}};
    PB_TRY(git(self, "/",
               PB_ARGV("ls-remote", "--", url, ref, pb_node_text(self->node, "%s^{}", ref))));
    for (size_t i = 0; i < PB_COUNT(forms); i++) {
        const char *end = pb_node_text(self->node, "\t%s%s%s", forms[i][0], ref, forms[i][1]);
        PB_EACH (line, self->tail)
            if (pb_ends_with(*line, end))
                return self->commit = pb_node_text(self->node, "%.*s", COMMIT_DIGITS, *line), 0;
    }
    return pb_fail("%s has no branch or tag \"%s\"; correct %s_REF, or give all 40 digits of a "
                   "commit",
                   url, ref, self->stem);
}

int pb_rebuild_choose_commit(pb_rebuild *self)
{
    pb_node *node = self->node;
    const char *commit = pb_getenv(pb_node_text(node, "%s_COMMIT", self->stem));
    const char *wanted = commit ?: pb_getenv(pb_node_text(node, "%s_REF", self->stem));
    const char *url = pb_json_text(self->build_json, "git");
    if (!wanted)
        return 0;
    if (!url)
        return pb_fail("%s is not built from one git repository, so it has no other ref; unset "
                       "%s_REF and %s_COMMIT",
                       self->name, self->stem, self->stem);
    if (commit && !is_commit(commit))
        return pb_fail(
            "%s_COMMIT takes all 40 digits of a commit; a branch or tag goes into %s_REF",
            self->stem, self->stem);
    char *digits = pb_pool_own(node->pool, pb_copy(wanted));
    for (char *c = digits; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    self->commit = digits;
    if (!is_commit(wanted))
        PB_TRY(resolve(self, url, wanted));
    if (pb_equal(self->commit, pb_json_text(self->build_json, "commit")))
        self->commit = NULL;
    return 0;
}

static int apply_patch(pb_rebuild *self, const char *dir, const json_t *patch)
{
    const char *name = pb_json_text(patch, "file") ?: "", *strip = pb_json_text(patch, "strip");
    PB_AUTO(pb_buffer) text = {0};
    PB_AUTO(pb_buffer) log = {0};
    PB_TRY(pb_patch_read(pb_node_text(self->node, "%s/patches/%s", self->kit, name), &text));
    pb_patch_job job = {name, &text, strip ? (int)strtol(strip, NULL, 10) : -1,
                        pb_json_text(patch, "subdir")};
    int result = pb_patch_apply(&job, dir, pb_node_text(self->node, "%s/work", self->dir), &log);
    fputs(pb_buffer_text(&log), self->log);
    if (result == 0)
        return 0;
    return pb_hint("choose another ref than commit %.12s, or build the image with a patch for it",
                   self->commit);
}

static int check_out(pb_rebuild *self, const char *clone)
{
    const char *history = pb_json_text(self->build_json, "history");
    PB_TRY(git(self, clone, PB_ARGV("init", "--quiet")));
    PB_TRY(git(self, clone,
               PB_ARGV("remote", "add", "--", "origin", pb_json_text(self->build_json, "git"))));
    PB_TRY(
        git(self, clone,
            PB_ARGV("fetch", "--quiet", history ? "--tags" : "--depth=1", "origin", self->commit)));
    PB_TRY(git(self, clone, PB_ARGV("checkout", "--quiet", self->commit)));
    bool has_submodules = json_is_true(json_object_get(self->build_json, "submodules")) &&
                          pb_file_exists(pb_node_text(self->node, "%s/.gitmodules", clone));
    if (has_submodules)
        PB_TRY(git(self, clone, PB_ARGV("submodule", "update", "--init", "--recursive")));
    bool wants_lfs = json_is_true(json_object_get(self->build_json, "lfs"));
    if (wants_lfs && !pb_node_find_program(self->node, "git-lfs"))
        return pb_fail("another ref of %s comes through git-lfs, which the image lacks",
                       self->name),
               pb_hint("add git-lfs to the recipe's packages");
    PB_AUTO_FREE char *script =
        pb_git_post_clone_script(wants_lfs, pb_equal(history, "for the version"));
    return *script ? pb_rebuild_run(self, "git", clone,
                                    &(pb_strings){(char *[]){"GIT_TERMINAL_PROMPT=0", NULL}, 1},
                                    PB_ARGV("/bin/sh", "-ec", script))
                   : 0;
}

int pb_rebuild_write_source(pb_rebuild *self, const char *dir)
{
    pb_node *node = self->node;
    if (!self->commit)
        return pb_rebuild_run(
            self, "the copy of its source", NULL, NULL,
            PB_ARGV("cp", "-PRp", pb_node_text(node, "%s/source", self->kit), dir));
    const char *clone =
        pb_node_text(node, "%s/%s", dir, pb_json_text(self->build_json, "to") ?: "");
    PB_TRY(pb_make_directories(clone));
    PB_TRY(check_out(self, clone));
    PB_JSON_EACH (patch, json_object_get(self->build_json, "patches"))
        PB_TRY(apply_patch(self, dir, patch));
    return 0;
}
