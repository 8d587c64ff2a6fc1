#include "hook/rebuild.h"

#include "core/file.h"
#include "hook/job.h"

#include <ctype.h>

enum { COMMIT_DIGITS = 40 };

static int git(pb_rebuild *self, const char *dir, const char *const *arguments)
{
    if (!pb_node_find_program(self->node, "git"))
        return pb_fail("another ref of %s comes through git, which the image lacks", self->name),
               pb_hint("add git to the recipe's packages");
    PB_AUTO(pb_strings) argv = pb_split("git -c advice.detachedHead=false", " ");
    PB_AUTO(pb_strings) env = pb_split("GIT_TERMINAL_PROMPT=0", " ");
    pb_strings_extend(&argv, arguments);
    return pb_rebuild_run(self, pb_node_text(self->node, "git %s", *arguments), dir, &env,
                          (const char *const *)argv.items);
}

static bool is_commit(const char *text)
{
    return strlen(text) == COMMIT_DIGITS && pb_only(text, PB_HEX "ABCDEF");
}

/* As git itself chooses, and a tag stands for its commit. */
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
    const char *url = pb_json_text(self->plan, "git");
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
    if (pb_equal(self->commit, pb_json_text(self->plan, "commit")))
        self->commit = NULL;
    return 0;
}

static int apply_patch(pb_rebuild *self, const char *dir, const json_t *patch)
{
    pb_node *node = self->node;
    const char *name = pb_json_text(patch, "file");
    const char *path = pb_node_text(node, "%s/patches/%s", self->kit, name);
    /* Without a repository, git apply takes paths from the folder that it runs in. */
    PB_AUTO(pb_strings) env = pb_split("GIT_DIR=/dev/null", " ");
    PB_AUTO(pb_strings) strips = pb_split(pb_json_text(patch, "strip") ?: "1 0 2 3", " ");
    PB_EACH (strip, strips) {
        const char *flag = pb_node_text(node, "-p%s", *strip);
        int status = pb_rebuild_try(self, dir, &env,
                                    PB_ARGV("git", "apply", "--ignore-whitespace", flag, path));
        if (status <= 0)
            return status;
    }
    return pb_fail("the patch %s does not apply to commit %.12s", path, self->commit),
           pb_hint("choose a ref that it fits, or build the image with a patch for this one");
}

int pb_rebuild_write_source(pb_rebuild *self, const char *dir)
{
    pb_node *node = self->node;
    if (!self->commit)
        return pb_rebuild_run(
            self, "the copy of its source", NULL, NULL,
            PB_ARGV("cp", "-PRp", pb_node_text(node, "%s/source", self->kit), dir));
    const char *clone = pb_node_text(node, "%s/%s", dir, pb_json_text(self->plan, "to") ?: "");
    PB_TRY(pb_make_directories(clone));
    PB_TRY(git(self, clone, PB_ARGV("init", "--quiet")));
    PB_TRY(git(self, clone,
               PB_ARGV("remote", "add", "--", "origin", pb_json_text(self->plan, "git"))));
    PB_TRY(git(self, clone, PB_ARGV("fetch", "--quiet", "--depth=1", "origin", self->commit)));
    PB_TRY(git(self, clone, PB_ARGV("checkout", "--quiet", self->commit)));
    if (json_is_true(json_object_get(self->plan, "submodules")) &&
        pb_file_exists(pb_node_text(node, "%s/.gitmodules", clone)))
        PB_TRY(git(self, clone, PB_ARGV("submodule", "update", "--init", "--recursive")));
    PB_JSON_EACH (patch, json_object_get(self->plan, "patches"))
        PB_TRY(apply_patch(self, dir, patch));
    return 0;
}
