/* A mirror's connection to the repository that it mirrors. */
#include "source/git_internal.h"

#include "core/progress.h"
#include "source/url.h"

#define HAS_SHALLOW_FETCH (LIBGIT2_VER_MAJOR > 1 || LIBGIT2_VER_MINOR >= 7)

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

int pb_mirror_connect(pb_mirror *self)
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

int pb_mirror_fetch(pb_mirror *self, const char *const *refspecs, bool tip_only)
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

int pb_mirror_list_refs(pb_mirror *self, pb_strings *refs)
{
    if (self->local || (self->local = pb_git_open_local(self->source->url)))
        return pb_git_local_refs(self->local, refs);
    if (*self->source->url == '/')
        return pb_git_failure(self->source->url),
               pb_hint("a local git source is the top folder of a repository; others are a `path`");
    PB_TRY(pb_mirror_connect(self));
    const git_remote_head **heads;
    size_t count;
    if (git_remote_ls(&heads, &count, self->remote) < 0)
        return pb_git_failure(self->source->url);
    for (size_t i = 0; i < count; i++)
        pb_strings_addf(refs, "%s %s", git_oid_tostr_s(&heads[i]->oid), heads[i]->name);
    return 0;
}
