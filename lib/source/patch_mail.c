/* Undoes the transfer encodings that mail programs and list archives put on a patch. */
#include "source/patch_internal.h"

#include <ctype.h>
#include <fnmatch.h>
#include <openssl/evp.h>

PB_DEFINE_CLEANUP(EVP_ENCODE_CTX, EVP_ENCODE_CTX_free)

typedef enum { AS_IT_IS, QUOTED_PRINTABLE, BASE64 } encoding;

pb_span pb_span_take_line(pb_span *rest)
{
    const char *end = rest->size ? memchr(rest->data, '\n', rest->size) : NULL;
    pb_span line = {rest->data, end ? (size_t)(end + 1 - rest->data) : rest->size};
    *rest = (pb_span){rest->data + line.size, rest->size - line.size};
    return line;
}

bool pb_span_starts(pb_span span, const char *prefix)
{
    return span.size >= strlen(prefix) && memcmp(span.data, prefix, strlen(prefix)) == 0;
}

char *pb_span_text(pb_span line)
{
    while (line.size && (line.data[line.size - 1] == '\n' || line.data[line.size - 1] == '\r'))
        line.size--;
    return pb_copy_n(line.data, line.size);
}

bool pb_patch_is_mail_start(pb_span line)
{
    PB_AUTO_FREE char *text = pb_span_starts(line, "From ") ? pb_span_text(line) : NULL;
    return text && fnmatch("From *[0-9]:[0-9][0-9]:[0-9][0-9]*[0-9][0-9][0-9]*", text, 0) == 0;
}

/* Copies the headers, and learns the body's encoding and the boundary of its parts. */
static encoding read_headers(pb_span *rest, pb_strings *boundaries, pb_buffer *plain)
{
    encoding found = AS_IT_IS;
    for (pb_span ahead = *rest, line; (line = pb_span_take_line(&ahead)).size; *rest = ahead) {
        PB_AUTO_FREE char *text = pb_span_text(line);
        bool continues = *text == ' ' || *text == '\t';
        if (!continues && text[strspn(text, PB_ALNUM "-_")] != ':')
            break;
        pb_buffer_add(plain, line.data, line.size);
        if (strcasestr(text, "Content-Transfer-Encoding:") == text)
            found = strcasestr(text, "quoted-printable") ? QUOTED_PRINTABLE
                    : strcasestr(text, "base64")         ? BASE64
                                                         : AS_IT_IS;
        const char *mark = strcasestr(text, "boundary=");
        if (mark && (continues || strcasestr(text, "Content-Type:") == text)) {
            mark += strlen("boundary=");
            mark += *mark == '"';
            pb_strings_addf(boundaries, "--%.*s", (int)strcspn(mark, "\";"), mark);
        }
    }
    return found;
}

static void decode_quoted_printable(pb_span body, pb_buffer *plain)
{
    for (pb_span line; (line = pb_span_take_line(&body)).size;) {
        PB_AUTO_FREE char *text = pb_span_text(line);
        const char *at = text;
        for (; *at && !pb_equal(at, "="); at++) {
            char byte = *at;
            if (byte == '=' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
                byte = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
                at += 2;
            }
            pb_buffer_add(plain, &byte, 1);
        }
        if (!*at)
            pb_buffer_add(plain, "\n", 1);
    }
}

static int decode_base64(pb_span body, pb_buffer *plain)
{
    PB_OWNED(EVP_ENCODE_CTX) *decoder = EVP_ENCODE_CTX_new();
    PB_AUTO_FREE unsigned char *bytes = pb_alloc(body.size + 4);
    int size = 0, last = 0;
    EVP_DecodeInit(decoder);
    if (EVP_DecodeUpdate(decoder, bytes, &size, (const void *)body.data, (int)body.size) < 0 ||
        EVP_DecodeFinal(decoder, bytes + size, &last) < 0)
        return pb_fail("a mail's base64 is damaged");
    pb_buffer_add(plain, bytes, (size_t)size + last);
    pb_buffer_add(plain, "\n", 1);
    return 0;
}

static bool ends_body(pb_span line, const pb_strings *boundaries)
{
    PB_EACH (boundary, *boundaries)
        if (pb_span_starts(line, *boundary))
            return true;
    return pb_patch_is_mail_start(line);
}

int pb_patch_decode_mails(pb_span text, pb_buffer *plain)
{
    PB_AUTO(pb_strings) boundaries = {0};
    while (text.size) {
        encoding kind = read_headers(&text, &boundaries, plain);
        pb_span body = {text.data}, line;
        while ((line = pb_span_take_line(&text)).size && !ends_body(line, &boundaries))
            body.size += line.size;
        if (kind == BASE64)
            PB_TRY(decode_base64(body, plain));
        else if (kind == QUOTED_PRINTABLE)
            decode_quoted_printable(body, plain);
        else
            pb_buffer_add(plain, body.data, body.size);
        pb_buffer_add(plain, line.data, line.size);
    }
    return 0;
}
