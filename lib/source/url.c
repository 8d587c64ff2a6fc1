#include "source/url.h"

static const char *after_scheme(const char *url)
{
    const char *separator = strstr(url, "://");
    return separator ? separator + 3 : url;
}

static const char *after_user(const char *url)
{
    const char *start = after_scheme(url);
    const char *at = memrchr(start, '@', strcspn(start, "/"));
    return at ? at + 1 : start;
}

char *pb_url_redact(const char *url)
{
    if (strncasecmp(url, "http", 4) != 0 || after_scheme(url) == url)
        return pb_copy(url);
    return pb_format("%.*s%s", (int)(after_scheme(url) - url), url, after_user(url));
}

void pb_url_redact_into(pb_buffer *output, const char *data, size_t size)
{
    const char *end = data + size;
    for (const char *from = data, *mark; (mark = memmem(from, end - from, "://", 3));) {
        const char *scheme_end = mark - (mark > data && (mark[-1] == 's' || mark[-1] == 'S')),
                   *host = mark + 3;
        bool is_http = scheme_end - data >= 4 && strncasecmp(scheme_end - 4, "http", 4) == 0;
        for (from = host; from < end && !strchr("/ \t\r\n", *from); from++)
            host = *from == '@' ? from + 1 : host;
        if (is_http) {
            pb_buffer_add(output, data, mark + 3 - data);
            data = host;
        }
    }
    pb_buffer_add(output, data, end - data);
}

char *pb_url_redact_words(const char *text)
{
    pb_buffer output = {0};
    pb_url_redact_into(&output, text, strlen(text));
    return output.data;
}

char *pb_url_authority(const char *url)
{
    const char *host = after_user(url);
    return pb_copy_n(host, strcspn(host, "/?#"));
}

char *pb_url_with_login(const char *url, const char *configured)
{
    const char *host = after_user(configured);
    PB_AUTO_FREE char *plain = pb_url_redact(configured);
    PB_AUTO_FREE char *origin =
        pb_format("%.*s/", (int)(after_scheme(plain) - plain + strcspn(host, "/")), plain);
    const char *path = pb_after(url, origin);
    if (!path || host == after_scheme(configured))
        return NULL;
    return pb_format("%.*s/%s", (int)(host - configured + strcspn(host, "/")), configured, path);
}
