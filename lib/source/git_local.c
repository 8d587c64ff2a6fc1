/* Repositories on this host are read directly. libgit2's local transport refuses a shallow clone,
 * mistakes parts of a path for a URL's, and always copies the whole history. */
#include "source/git_internal.h"

#include "core/file.h"
#include "source/url.h"

bool pb_git_is_local(const char *url)
{
    return pb_after(url, "file:") || url[strcspn(url, ":/")] != ':';
}

git_repository *pb_git_open_local(const char *url)
{
    if (!pb_git_is_local(url))
        return NULL;
    const char *encoded = pb_after(url, "file://localhost") ?: pb_after(url, "file://");
    PB_AUTO_FREE char *path = encoded ? pb_url_unescape(encoded) : pb_copy(url);
    PB_AUTO_FREE char *longer = pb_format("%s.git", path);
    git_repository *repository = NULL;
    git_repository_open_ext(&repository,
                            pb_file_exists(path) || !pb_file_exists(longer) ? path : longer,
                            GIT_REPOSITORY_OPEN_NO_SEARCH, NULL);
    return repository;
}

char *pb_git_local_origin(git_repository *local)
{
    PB_OWNED(git_remote) *origin = NULL;
    return git_remote_lookup(&origin, local, "origin") == 0 && git_remote_url(origin)
               ? pb_copy(git_remote_url(origin))
               : NULL;
}

static void list_ref(git_repository *local, const char *name, pb_strings *refs)
{
    git_oid id;
    PB_OWNED(git_object) *object = NULL;
    PB_OWNED(git_object) *peeled = NULL;
    if (git_reference_name_to_id(&id, local, name) < 0 ||
        git_object_lookup(&object, local, &id, GIT_OBJECT_ANY) < 0)
        return;
    pb_strings_addf(refs, "%s %s", git_oid_tostr_s(&id), name);
    if (git_object_type(object) == GIT_OBJECT_TAG && git_tag_peel(&peeled, (git_tag *)object) == 0)
        pb_strings_addf(refs, "%s %s^{}", git_oid_tostr_s(git_object_id(peeled)), name);
}

int pb_git_local_refs(git_repository *local, pb_strings *refs)
{
    git_strarray names = {0};
    if (git_reference_list(&names, local) < 0)
        return pb_git_failure(git_repository_path(local));
    list_ref(local, "HEAD", refs);
    for (size_t i = 0; i < names.count; i++)
        list_ref(local, names.strings[i], refs);
    git_strarray_dispose(&names);
    return 0;
}

int pb_git_local_boundary(git_repository *local, pb_strings *commits)
{
    PB_AUTO_FREE char *path = pb_path_join(git_repository_commondir(local), "shallow");
    PB_AUTO(pb_buffer) text = {0};
    if (pb_file_exists(path))
        PB_TRY(pb_file_read(path, 64 << 20, &text));
    *commits = pb_split(pb_buffer_text(&text), "\r\n");
    return 0;
}

bool pb_git_find_commit(git_repository *repository, const char *hex, pb_commit *commit)
{
    git_oid id;
    PB_OWNED(git_object) *object = NULL;
    PB_OWNED(git_object) *peeled = NULL;
    if (git_oid_fromstrn(&id, hex, strlen(hex)) < 0 ||
        git_object_lookup_prefix(&object, repository, &id, strlen(hex), GIT_OBJECT_ANY) < 0 ||
        git_object_peel(&peeled, object, GIT_OBJECT_COMMIT) < 0)
        return false;
    git_oid_tostr(commit->hex, sizeof commit->hex, git_object_id(peeled));
    return true;
}
