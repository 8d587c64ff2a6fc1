/* The functions of url.h that need libcurl, which the node's program lacks. */
#include "source/url.h"

#include "core/path.h"

#include <curl/curl.h>

PB_DEFINE_CLEANUP(CURLU, curl_url_cleanup)

static char *take_curl_text(char *text)
{
    char *copy = text ? pb_copy(text) : NULL;
    curl_free(text);
    return copy;
}

char *pb_url_resolve(const char *base, const char *reference)
{
    PB_OWNED(CURLU) *url = curl_url();
    char *text = NULL;
    if (!curl_url_set(url, CURLUPART_URL, base, 0) &&
        !curl_url_set(url, CURLUPART_URL, reference, 0))
        curl_url_get(url, CURLUPART_URL, &text, 0);
    return take_curl_text(text);
}

char *pb_url_escape(const char *text)
{
    return take_curl_text(curl_easy_escape(NULL, text, 0));
}

char *pb_url_unescape(const char *text)
{
    return take_curl_text(curl_easy_unescape(NULL, text, 0, NULL));
}

char *pb_url_file_name(const char *url)
{
    PB_AUTO_FREE char *path = pb_copy_n(url, strcspn(url, "?#"));
    PB_AUTO_FREE char *decoded = pb_url_unescape(path);
    const char *name = pb_path_name(decoded);
    return pb_copy(*name && !pb_only(name, ".") ? name : "download");
}
