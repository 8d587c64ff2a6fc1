#include "core/digest.h"

#include "core/file.h"

#include <ctype.h>

/* The EVP interface would put all of OpenSSL into the static program. */
#define OPENSSL_API_COMPAT 10101
#include <openssl/sha.h>

int pb_digest_parse(const char *text, pb_digest *digest)
{
    const char *hex = text ? pb_after(text, "sha256:") ?: text : "";
    if (strlen(hex) != 64 || !pb_only(hex, PB_HEX "ABCDEF"))
        return pb_fail("\"%.100s\" is not a SHA-256 digest, which has 64 hex digits", text ?: "");
    snprintf(digest->text, sizeof digest->text, "sha256:%s", hex);
    for (char *c = digest->text; *c; c++)
        *c = (char)tolower(*c);
    return 0;
}

void pb_hasher_add(pb_hasher *hasher, const void *data, size_t size)
{
    if (!hasher->context) {
        hasher->context = pb_alloc(sizeof *hasher->context);
        SHA256_Init(hasher->context);
    }
    SHA256_Update(hasher->context, data, size);
}

void pb_hasher_printf(pb_hasher *hasher, const char *format, ...)
{
    PB_FORMAT_ARGUMENTS(text, format);
    pb_hasher_add(hasher, text, strlen(text) + 1);
}

int pb_hasher_add_file(pb_hasher *hasher, int fd, const char *name)
{
    char block[128 << 10];
    ssize_t size;
    while ((size = read(fd, block, sizeof block)) > 0)
        pb_hasher_add(hasher, block, size);
    return size < 0 ? pb_fail_errno("cannot read %s", name) : 0;
}

pb_digest pb_hasher_finish(pb_hasher *hasher)
{
    pb_digest digest = pb_hasher_peek(hasher);
    pb_hasher_release(hasher);
    return digest;
}

pb_digest pb_hasher_peek(const pb_hasher *hasher)
{
    SHA256_CTX copy;
    if (hasher->context)
        copy = *hasher->context;
    else
        SHA256_Init(&copy);
    unsigned char bytes[32];
    SHA256_Final(bytes, &copy);
    pb_digest digest = {"sha256:"};
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(digest.text + strlen("sha256:") + 2 * i, 3, "%02x", bytes[i]);
    return digest;
}

void pb_hasher_release(pb_hasher *hasher)
{
    free(PB_STEAL(hasher->context));
}

pb_digest pb_digest_of(const void *data, size_t size)
{
    pb_hasher hasher = {0};
    pb_hasher_add(&hasher, data, size);
    return pb_hasher_finish(&hasher);
}

pb_digest pb_digest_of_text(const char *text)
{
    return pb_digest_of(text, strlen(text));
}

int pb_digest_of_file(const char *path, pb_digest *digest)
{
    PB_AUTO_CLOSE int fd = pb_file_open(path, O_RDONLY);
    PB_TRY(fd);
    PB_AUTO(pb_hasher) hasher = {0};
    PB_TRY(pb_hasher_add_file(&hasher, fd, path));
    *digest = pb_hasher_finish(&hasher);
    return 0;
}
