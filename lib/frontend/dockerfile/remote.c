/* The URLs and git repositories that ADD takes, and their pins. */
#include "frontend/dockerfile/lowering.h"

#include "source/url.h"

static bool is_web(const char *text)
{
    return pb_after(text, "http://") || pb_after(text, "https://");
}

bool pb_is_git_source(const char *text)
{
    PB_AUTO_FREE char *place = pb_copy_n(text, strcspn(text, "?#"));
    size_t user = strspn(text, PB_ALNUM "_-");
    size_t host = text[user] == '@' ? strspn(text + user + 1, PB_ALNUM ".-") : 0;
    return is_web(text) ? pb_ends_with(place, ".git")
                        : pb_after(text, "git://") || pb_after(text, "ssh://") ||
                              (user && host && text[user + 1 + host] == ':');
}

bool pb_is_remote_source(const char *text)
{
    return is_web(text) || pb_is_git_source(text);
}

static int pin_download(pb_build *build, const char *url, const char *checksum,
                        pb_copy_source *source)
{
    char *name = pb_pool_own(build->pool, pb_url_file_name(url));
    const char *path = strpbrk(strstr(url, "://") + strlen("://"), "/?#") ?: "";
    size_t length = strcspn(path, "?#");
    bool has_name = length && path[length - 1] != '/' && name && *name && !pb_only(name, ".") &&
                    !strchr(name, '/');
    *source = (pb_copy_source){PB_COPY_DOWNLOAD, has_name ? name : "__unnamed__", url};
    if (checksum)
        return pb_after(checksum, "sha256:")
                   ? pb_digest_parse(checksum, &source->digest)
                   : pb_fail("only a --checksum of sha256:HEX is supported");
    PB_AUTO_FREE char *public = pb_url_redact(url);
    PB_AUTO_JSON json_t *request = json_pack("{s:s}", "kind", "url");
    pb_json_set_text(request, "url", public);
    const json_t *pin;
    PB_TRY(pb_lock_find(build->lock, PB_DOWNLOADS, request, &pin));
    if (pin)
        return pb_digest_parse(pb_json_text(pin, "sha256"), &source->digest) < 0
                   ? pb_lock_damaged(build->lock, PB_DOWNLOADS)
                   : 0;
    PB_TRY(pb_build_require_online(build, public)
               ?: pb_build_download(build, NULL, url, &source->digest));
    pb_lock_add(build->lock, PB_DOWNLOADS, request,
                json_pack("{s:s}", "sha256", pb_digest_hex(&source->digest)));
    return 0;
}

/* After the repository come #REF:FOLDER, or the same as a query. */
static int read_git_options(pb_build *build, const char *text, pb_source *git, const char **folder,
                            const char **checksum)
{
    const char *fragment = strchr(text, '#'), *query = text + strcspn(text, "?#");
    if (fragment) {
        git->ref.text = pb_build_text(build, "%.*s", (int)strcspn(fragment + 1, ":"), fragment + 1);
        *folder = strchr(fragment, ':') ? strchr(fragment, ':') + 1 : *folder;
    }
    PB_AUTO_FREE char *all = pb_copy_n(query, strcspn(query, "#"));
    PB_AUTO(pb_strings) fields = pb_split(all, "?&");
    PB_EACH (field, fields) {
        const char *value = pb_pool_own(
            build->pool, pb_url_unescape(strchr(*field, '=') ? strchr(*field, '=') + 1 : "true"));
        (*field)[strcspn(*field, "=")] = '\0';
        bool is_on = true;
        if (pb_equal(*field, "ref") || pb_equal(*field, "branch") || pb_equal(*field, "tag"))
            git->ref.text = pb_build_text(build, "%s%s",
                                          **field == 'r'   ? ""
                                          : **field == 'b' ? "refs/heads/"
                                                           : "refs/tags/",
                                          value);
        else if (pb_equal(*field, "subdir"))
            *folder = value;
        else if (pb_equal(*field, "checksum") || pb_equal(*field, "commit"))
            *checksum = value;
        else if (pb_equal(*field, "keep-git-dir"))
            PB_TRY(pb_parse_switch(*field, value, &git->keep_git));
        else if (pb_equal(*field, "submodules"))
            PB_TRY(pb_parse_switch(*field, value, &is_on));
        else
            return pb_fail("a git URL has no field \"%s\"", *field);
        git->submodules = is_on ? git->submodules : 0;
    }
    git->ref.text = git->ref.text && *git->ref.text ? git->ref.text : NULL;
    return 0;
}

int pb_remote_source_pin(pb_build *build, const char *text, const char *checksum, bool keeps_git,
                         pb_copy_source *source)
{
    if (!pb_is_git_source(text))
        return pin_download(build, text, checksum, source);
    pb_source *git = PB_POOL_NEW(build->pool, pb_source);
    pb_pinned_source *pinned = PB_POOL_NEW(build->pool, pb_pinned_source);
    *git = (pb_source){.git = {pb_build_text(build, "%.*s", (int)strcspn(text, "?#"), text),
                               {build->recipe->path}},
                       .to = {""},
                       .submodules = 1,
                       .keep_git = keeps_git};
    pinned->source = git;
    *source = (pb_copy_source){PB_COPY_GIT, "/", .git = pinned};
    PB_TRY(read_git_options(build, text, git, &source->path, &checksum));
    PB_TRY(pb_source_pin_git(build, &(pb_component){{PB_DOWNLOADS}}, pinned));
    if (checksum && !pb_after(pinned->commit.hex, checksum))
        return pb_fail("the commit is %s, and the checksum %s", pinned->commit.hex, checksum);
    return 0;
}
