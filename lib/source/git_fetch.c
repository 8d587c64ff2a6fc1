/* Brings commits into a mirror. */
#include "source/git_internal.h"

#include "core/progress.h"
#include "core/tree.h"
#include "source/url.h"

#define ALL_BRANCHES "+refs/heads/*:refs/upstream/heads/*"
#define ALL_TAGS "+refs/tags/*:refs/upstream/tags/*"

PB_DEFINE_CLEANUP(git_reference, git_reference_free)

/* Whether libgit2's last failure lies in what is stored, and not on the way to the server. */
static bool failed_locally(void)
{
    int kind = git_error_last() ? git_error_last()->klass : GIT_ERROR_NONE;
    return kind == GIT_ERROR_ODB || kind == GIT_ERROR_ZLIB || kind == GIT_ERROR_OBJECT ||
           kind == GIT_ERROR_REFERENCE || kind == GIT_ERROR_INDEXER || kind == GIT_ERROR_FILESYSTEM;
}

/* Finds a commit by its id or the start of it, and keeps it reachable. */
static bool mirror_has(pb_mirror *self, const char *hex, pb_commit *commit)
{
    git_oid id;
    PB_OWNED(git_reference) *pin = NULL;
    if (!pb_git_find_commit(self->repository, hex, commit) || git_oid_fromstr(&id, commit->hex) < 0)
        return false;
    PB_AUTO_FREE char *name = pb_format("refs/pins/%s", commit->hex);
    git_reference_create(&pin, self->repository, name, &id, false, NULL);
    return true;
}

static int fetch_ref(pb_mirror *self, const char *ref)
{
    PB_AUTO_FREE char *refspec =
        pb_format("+%s:refs/upstream/%s", ref, pb_after(ref, "refs/") ?: ref);
    return pb_mirror_fetch(self, PB_ARGV(refspec), true);
}

static int copy_commit(pb_mirror *self, const char *hex, pb_commit *commit)
{
    if (!pb_git_find_commit(self->local, hex, commit))
        return 1;
    PB_AUTO(pb_strings) tip = pb_split(commit->hex, "");
    PB_TRY(pb_git_pack(self->local, &tip, false, git_repository_path(self->repository)));
    self->was_offered = true;
    return mirror_has(self, *tip.items, commit)
               ? 0
               : (pb_fail("the fetch did not bring commit %s", hex), 1);
}

static int refuse_offline(const pb_git_source *source, const char *what, const char *hex)
{
    if (!source->offline || pb_git_is_local(source->url))
        return 0;
    PB_AUTO_FREE char *url = pb_url_redact(source->url);
    return pb_fail("%s %s of %s is not in the cache, and --offline was given", what, hex, url),
           pb_hint("run `primusbuild fetch` on a host with network access");
}

int pb_mirror_deepen(pb_mirror *self, const pb_commit *commit, const json_t *ends)
{
    PB_TRY(refuse_offline(self->source, "the history of commit", commit->hex));
    PB_AUTO(pb_strings) refs = {0};
    PB_AUTO(pb_strings) commits = {0};
    PB_TRY(pb_mirror_list_refs(self, &refs));
    if (!self->local)
        return pb_mirror_fetch(self, PB_ARGV(ALL_BRANCHES, ALL_TAGS), false);
    if (pb_git_ancestors(self->local, commit->hex, ends, &commits) < 0 ||
        pb_git_pack(self->local, &commits, true, git_repository_path(self->repository)) < 0)
        return pb_hint("the clone %s is shallow or partial; fetch its whole history",
                       self->source->url);
    return 0;
}

/* Tries the cheapest way first: a ref at that commit, the id itself, then ever more history. */
static int fetch_commit(pb_mirror *self, const char *hex, pb_commit *commit)
{
    /* An old branch "a" would block a new branch "a/b". refs/pins keeps the commits that we
     * need. */
    PB_AUTO_FREE char *old_refs =
        pb_path_join(git_repository_path(self->repository), "refs/upstream");
    PB_TRY(pb_tree_remove(old_refs));
    PB_AUTO(pb_strings) refs = {0};
    PB_TRY(pb_mirror_list_refs(self, &refs));
    if (self->local)
        return copy_commit(self, hex, commit);
    PB_AUTO_FREE char *ref = NULL;
    PB_EACH (line, refs)
        if (!ref && pb_after(PB_REF_NAME(*line), "refs/") && pb_after(*line, hex))
            ref = pb_copy_n(PB_REF_NAME(*line), strcspn(PB_REF_NAME(*line), "^"));
    self->was_offered = ref;
    if (ref)
        PB_TRY(fetch_ref(self, ref));
    else if (strlen(hex) == GIT_OID_HEXSZ)
        pb_mirror_fetch(self, PB_ARGV(hex), true); /* many servers refuse this */
    const char *const *wider[] = {
        PB_ARGV(ALL_BRANCHES, ALL_TAGS),
        PB_ARGV("+refs/*:refs/upstream/*"),
    };
    for (size_t i = 0; !mirror_has(self, hex, commit); i++) {
        if (i == PB_COUNT(wider))
            return pb_fail("the fetch did not bring commit %s", hex), 1;
        PB_TRY(pb_mirror_connect(self));
        PB_TRY(pb_mirror_fetch(self, wider[i], false));
    }
    return 0;
}

static int fetch_afresh(pb_mirror *self, const char *hex, pb_commit *commit)
{
    pb_warn("%s\n  its mirror in the cache may be damaged, and is fetched again",
            pb_error_message());
    return pb_mirror_restart(self) ?: fetch_commit(self, hex, commit);
}

int pb_git_mirror_repair(const pb_git_source *source, const pb_commit *commit)
{
    PB_AUTO(pb_mirror) self = {source, -1};
    return pb_mirror_open(&self) || fetch_afresh(&self, commit->hex, &(pb_commit){0}) ? -1 : 0;
}

static int require_commit(pb_mirror *self, pb_git_source *source, const char *hex,
                          pb_commit *commit)
{
    if (mirror_has(self, hex, commit))
        return 0;
    PB_AUTO_FREE char *url = pb_url_redact(source->url);
    PB_TRY(refuse_offline(source, "commit", hex));
    PB_AUTO(pb_task) task;
    pb_task_begin(&task, NULL, "fetching %s", url);
    pb_task_announce(&task);
    int result = fetch_commit(self, hex, commit);
    if (result && !self->is_new && (result < 0 ? failed_locally() : self->was_offered))
        result = fetch_afresh(self, hex, commit);
    if (result <= 0)
        return result;
    (void)pb_fail("%s has no commit %s", url, hex);
    return pb_error_set_kind(PB_ERROR_GONE);
}

int pb_git_mirror_with(pb_git_source *source, const pb_commit *commit, git_repository **repository)
{
    PB_AUTO(pb_mirror) self = {source, -1};
    PB_TRY(pb_mirror_open(&self));
    PB_TRY(require_commit(&self, source, commit->hex, &(pb_commit){0}));
    *repository = PB_STEAL(self.repository);
    return 0;
}

/* Sets `found` to the commit that the remote's ref names, or leaves it empty. */
static int match_ref(const pb_strings *refs, const char *ref, pb_commit *found,
                     pb_suggestion *suggestion)
{
    pb_commit branch = {""}, other = {""};
    PB_EACH (line, *refs) {
        const char *full = PB_REF_NAME(*line), *as_branch = pb_after(full, "refs/heads/");
        const char *name = as_branch ?: pb_after(full, "refs/tags/") ?: pb_after(full, "refs/") ?: full;
        const char *rest = pb_after(pb_after(ref, "refs/") ? full : name, ref);
        /* An annotated tag comes twice, and the second line names its commit. */
        if (rest && (!*rest || pb_equal(rest, "^{}")))
            memcpy((as_branch ? &branch : &other)->hex, *line, GIT_OID_HEXSZ);
        else if (!strchr(name, '^'))
            pb_suggestion_offer(suggestion, name);
    }
    if (*branch.hex && *other.hex && !pb_equal(branch.hex, other.hex))
        return pb_fail("\"%s\" is both a branch and a tag; write refs/heads/%s or refs/tags/%s",
                       ref, ref, ref);
    *found = *branch.hex ? branch : other;
    return 0;
}

int pb_git_resolve(pb_git_source *source, pb_commit *commit)
{
    PB_AUTO(pb_mirror) self = {source, -1};
    PB_TRY(pb_mirror_open(&self));
    const char *ref = source->ref ?: "HEAD";
    bool like_commit = pb_only(ref, PB_HEX) && strlen(ref) >= 7 && strlen(ref) <= GIT_OID_HEXSZ;
    if (like_commit &&
        (strlen(ref) == GIT_OID_HEXSZ || (source->offline && !pb_git_is_local(source->url))))
        return require_commit(&self, source, ref, commit);
    PB_AUTO(pb_strings) refs = {0};
    PB_TRY(pb_mirror_list_refs(&self, &refs));
    pb_commit found;
    pb_suggestion suggestion = {.word = ref};
    PB_TRY(match_ref(&refs, ref, &found, &suggestion));
    if (*found.hex || like_commit)
        return require_commit(&self, source, *found.hex ? found.hex : ref, commit);
    PB_AUTO_FREE char *url = pb_url_redact(source->url);
    if (!source->ref)
        return pb_fail("%s has no default branch; give the source a ref", url);
    if (suggestion.best)
        return pb_fail("%s has no branch or tag \"%s\"; did you mean %s?", url, ref,
                       suggestion.best);
    return pb_fail("%s has no branch or tag \"%s\"", url, ref);
}
