/* Brings commits into a mirror. */
#include "source/git_internal.h"

#include "core/progress.h"
#include "core/tree.h"
#include "source/url.h"

#define HAS_SHALLOW_FETCH (LIBGIT2_VER_MAJOR > 1 || LIBGIT2_VER_MINOR >= 7)

PB_DEFINE_CLEANUP(git_reference, git_reference_free)

int pb_git_failure(const char *url)
{
    const git_error *error = git_error_last();
    if (error && error->klass == GIT_ERROR_CALLBACK)
        return pb_fail("%s", error->message);
    PB_AUTO_FREE char *shown = pb_url_redact(url);
    (void)pb_fail("%s: %s", shown, error ? error->message : "git failed");
    if (error && strstr(error->message, "hostkey"))
        return pb_hint("connect once with ssh, so that ~/.ssh/known_hosts has the server's key");
    return -1;
}

static int count_bytes(const git_indexer_progress *progress, void *payload)
{
    pb_git_session *session = payload;
    if (progress->received_bytes > session->bytes_counted)
        pb_progress_advance(progress->received_bytes - session->bytes_counted);
    session->bytes_counted = progress->received_bytes;
    return 0;
}

/* Whether libgit2's last failure lies in what is stored, and not on the way to the server. */
static bool failed_locally(void)
{
    int kind = git_error_last() ? git_error_last()->klass : GIT_ERROR_NONE;
    return kind == GIT_ERROR_ODB || kind == GIT_ERROR_ZLIB || kind == GIT_ERROR_OBJECT ||
           kind == GIT_ERROR_REFERENCE || kind == GIT_ERROR_INDEXER || kind == GIT_ERROR_FILESYSTEM;
}

static int mirror_connect(pb_mirror *self)
{
    const char *url = self->source->url;
    git_remote_cleanup(&self->remote);
    self->remote = NULL;
    if (git_remote_create_anonymous(&self->remote, self->repository, url) < 0)
        return pb_git_failure(url);
    self->session = (pb_git_session){self->source->mirrors_dir};
    git_fetch_options_init(&self->options, GIT_FETCH_OPTIONS_VERSION);
    self->options.download_tags = GIT_REMOTE_DOWNLOAD_TAGS_NONE;
    self->options.update_fetchhead = 0;
    git_remote_callbacks *callbacks = &self->options.callbacks;
    callbacks->payload = &self->session;
    const char *rewritten = git_remote_url(self->remote); /* by the user's insteadOf */
    if (pb_after(rewritten, "http://") || pb_after(rewritten, "https://")) {
        callbacks->transport = pb_git_http_transport;
    } else {
        callbacks->credentials = pb_git_offer_ssh_key;
        callbacks->transfer_progress = count_bytes;
    }
    if (git_remote_connect(self->remote, GIT_DIRECTION_FETCH, callbacks, NULL, NULL) < 0)
        return pb_git_failure(url);
    return 0;
}

/* Fetches over the open connection, and closes it. */
static int mirror_fetch(pb_mirror *self, const char *const *refspecs, bool tip_only)
{
#if HAS_SHALLOW_FETCH
    const char *url = git_remote_url(self->remote);
    bool local = *url == '/' || pb_after(url, "file:"); /* that transport refuses a depth */
    if (tip_only && !local)
        self->options.depth = 1;
    else if (git_repository_is_shallow(self->repository))
        self->options.depth = GIT_FETCH_DEPTH_UNSHALLOW;
#endif
    git_strarray list = {(char **)refspecs, 0};
    while (refspecs[list.count])
        list.count++;
    if (git_remote_fetch(self->remote, &list, &self->options, NULL) == 0)
        return 0;
    return pb_git_failure(self->source->url);
}

/* Finds a commit by its id or the start of it, and keeps it reachable. */
static bool mirror_has(pb_mirror *self, const char *hex, pb_commit *commit)
{
    git_oid id;
    PB_OWNED(git_object) *object = NULL;
    PB_OWNED(git_object) *peeled = NULL;
    PB_OWNED(git_reference) *pin = NULL;
    if (git_oid_fromstrn(&id, hex, strlen(hex)) < 0 ||
        git_object_lookup_prefix(&object, self->repository, &id, strlen(hex), GIT_OBJECT_ANY) < 0 ||
        git_object_peel(&peeled, object, GIT_OBJECT_COMMIT) < 0)
        return false;
    git_oid_tostr(commit->hex, sizeof commit->hex, git_object_id(peeled));
    PB_AUTO_FREE char *name = pb_format("refs/pins/%s", commit->hex);
    git_reference_create(&pin, self->repository, name, git_object_id(peeled), false, NULL);
    return true;
}

static int fetch_ref(pb_mirror *self, const char *ref)
{
    PB_AUTO_FREE char *refspec =
        pb_format("+%s:refs/upstream/%s", ref, pb_after(ref, "refs/") ?: ref);
    return mirror_fetch(self, PB_ARGV(refspec), true);
}

/* Tries the cheapest way first: a ref at that commit, the id itself, then ever more history. */
static int fetch_commit(pb_mirror *self, const char *hex, pb_commit *commit)
{
    /* A branch "a" of then would stand in the way of an "a/b" of now. The pins keep what counts. */
    PB_AUTO_FREE char *old_refs =
        pb_path_join(git_repository_path(self->repository), "refs/upstream");
    PB_TRY(pb_tree_remove(old_refs));
    PB_TRY(mirror_connect(self));
    const git_remote_head **heads;
    size_t count = 0;
    git_remote_ls(&heads, &count, self->remote);
    PB_AUTO_FREE char *ref = NULL;
    for (size_t i = 0; i < count && !ref; i++)
        if (pb_after(heads[i]->name, "refs/") && pb_after(git_oid_tostr_s(&heads[i]->oid), hex))
            ref = pb_copy_n(heads[i]->name, strcspn(heads[i]->name, "^"));
    self->was_offered = ref;
    if (ref)
        PB_TRY(fetch_ref(self, ref));
    else if (strlen(hex) == GIT_OID_HEXSZ)
        mirror_fetch(self, PB_ARGV(hex), true); /* many servers refuse this */
    const char *const *wider[] = {
        PB_ARGV("+refs/heads/*:refs/upstream/heads/*", "+refs/tags/*:refs/upstream/tags/*"),
        PB_ARGV("+refs/*:refs/upstream/*"),
    };
    for (size_t i = 0; !mirror_has(self, hex, commit); i++) {
        if (i == PB_COUNT(wider))
            return pb_fail("commit %s has not come", hex), 1;
        PB_TRY(mirror_connect(self));
        PB_TRY(mirror_fetch(self, wider[i], false));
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
    if (source->offline)
        return pb_fail("commit %s of %s is not in the cache, and --offline was given\n"
                       "  run `primusbuild fetch` where the network is",
                       hex, url);
    PB_AUTO(pb_task) task;
    pb_task_begin(&task, NULL, "fetching %s", url);
    pb_task_announce(&task);
    int result = fetch_commit(self, hex, commit);
    if (result && !self->is_new && (result < 0 ? failed_locally() : self->was_offered))
        result = fetch_afresh(self, hex, commit);
    source->gone = result > 0;
    return result > 0 ? pb_fail("%s has no commit %s", url, hex) : result;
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
static int match_ref(pb_mirror *self, const char *ref, pb_commit *found, pb_suggestion *suggestion)
{
    const git_remote_head **heads;
    size_t count;
    if (git_remote_ls(&heads, &count, self->remote) < 0)
        return pb_git_failure(self->source->url);
    pb_commit branch = {""}, other = {""};
    for (size_t i = 0; i < count; i++) {
        const char *full = heads[i]->name, *as_branch = pb_after(full, "refs/heads/");
        const char *name = as_branch ?: pb_after(full, "refs/tags/") ?: pb_after(full, "refs/") ?: full;
        const char *rest = pb_after(pb_after(ref, "refs/") ? full : name, ref);
        /* An annotated tag comes twice, and the second line names its commit. */
        if (rest && (!*rest || pb_equal(rest, "^{}")))
            git_oid_tostr((as_branch ? &branch : &other)->hex, sizeof branch.hex, &heads[i]->oid);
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
    if (like_commit && (strlen(ref) == GIT_OID_HEXSZ || source->offline))
        return require_commit(&self, source, ref, commit);
    PB_TRY(mirror_connect(&self));
    pb_commit found;
    pb_suggestion suggestion = {.word = ref};
    PB_TRY(match_ref(&self, ref, &found, &suggestion));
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
