#include "source/pypi.h"

#include "core/process.h"
#include "source/http.h"
#include "source/url.h"

#include <ctype.h>

char *pb_pypi_normal_name(const char *name)
{
    PB_AUTO_FREE char *bare = pb_copy_n(name, strspn(name, PB_ALNUM "._-"));
    PB_AUTO(pb_strings) parts = pb_split(bare, "._-");
    char *normal = pb_strings_join(&parts, "-");
    for (char *c = normal; *c; c++)
        *c = (char)tolower(*c);
    return normal;
}

/* pip's help is the one place that shows the index after all its configuration is applied. */
int pb_pypi_find_index(char **index)
{
    if (pb_getenv("PIP_INDEX_URL")) {
        *index = pb_copy(getenv("PIP_INDEX_URL"));
        return 0;
    }
    PB_AUTO(pb_buffer) help = {0};
    pb_process_run(&(pb_command){.argv = PB_ARGV("python3", "-m", "pip", "download", "--help"),
                                 .env = PB_ARGV("COLUMNS=1000", "NO_COLOR=1"),
                                 .output = &help});
    const char *option = strstr(pb_buffer_text(&help), "--index-url <url>");
    const char *start = option ? strstr(option, "(default") : NULL;
    if (!start)
        return pb_fail("cannot tell which package index to use; install pip, or set PIP_INDEX_URL");
    start += strcspn(start, " ") + 1;
    *index = pb_copy_n(start, strcspn(start, ") "));
    return 0;
}

static bool is_sdist_of(const char *url, const char *name, const char *version)
{
    static const char *const endings[] = {".tar.gz", ".zip", ".tar.bz2", ".tar.xz"};
    PB_AUTO_FREE char *file = pb_url_file_name(url);
    for (size_t i = 0; i < PB_COUNT(endings); i++) {
        PB_AUTO_FREE char *tail = pb_format("-%s%s", version, endings[i]);
        if (!pb_ends_with(file, tail))
            continue;
        file[strlen(file) - strlen(tail)] = '\0';
        PB_AUTO_FREE char *project = pb_pypi_normal_name(file);
        return pb_equal(project, name);
    }
    return false;
}

int pb_pypi_find_sdist(const char *requirement, char **url, pb_digest *digest)
{
    PB_AUTO_FREE char *index = NULL;
    PB_TRY(pb_pypi_find_index(&index));
    PB_AUTO_FREE char *name = pb_pypi_normal_name(requirement);
    const char *version = strrchr(requirement, '=') + 1;
    version += strspn(version, " ");
    PB_AUTO_FREE char *page =
        pb_format("%s%s%s/", index, pb_ends_with(index, "/") ? "" : "/", name);
    PB_AUTO(pb_http_response) response = {0};
    int result, tries = 0;
    do
        result = pb_http_send(&(pb_http_request){.url = page, .accept = "text/html"}, &response);
    while (pb_http_should_retry(&response, &tries));
    PB_TRY(result);
    if (response.status != 200)
        return pb_http_refused(page, &response);
    for (const char *at = pb_buffer_text(&response.body); (at = strstr(at, "href=")) && at[5];) {
        at += strlen("href=\"");
        PB_AUTO_FREE char *link = pb_copy_n(at, strcspn(at, "\"'"));
        if (!is_sdist_of(link, name, version))
            continue;
        const char *hash = strstr(link, "#sha256=");
        if (hash)
            PB_TRY(pb_digest_parse(hash + strlen("#sha256="), digest));
        link[strcspn(link, "#")] = '\0';
        *url = pb_url_resolve(response.url, link);
        if (*url)
            return 0;
    }
    return pb_fail("the package index has no source distribution of %s %s; check the version, or "
                   "install its wheel through packages",
                   name, version);
}
