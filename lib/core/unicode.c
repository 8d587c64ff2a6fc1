#include "core/unicode.h"

#include <locale.h>
#include <pthread.h>
#include <wctype.h>

uint32_t pb_unicode_next(const char **text)
{
    const unsigned char *bytes = (const unsigned char *)*text;
    if (*bytes < 0x80) {
        *text += *bytes != 0;
        return *bytes;
    }
    size_t size = *bytes >= 0xf0 ? 4 : *bytes >= 0xe0 ? 3 : 2, seen = 1;
    uint32_t character = *bytes & (0x7f >> size);
    for (; seen < size && (bytes[seen] & 0xc0) == 0x80; seen++)
        character = character << 6 | (bytes[seen] & 0x3f);
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    bool is_valid = *bytes >= 0xc0 && *bytes < 0xf8 && seen == size && character >= least[size] &&
                    character <= PB_UNICODE_LAST;
    *text += is_valid ? size : 1;
    return is_valid ? character : PB_UNICODE_LAST + (uint32_t)*bytes;
}

size_t pb_unicode_space(const char *text)
{
    const char *end = text;
    uint32_t c = pb_unicode_next(&end);
    bool is_space = c == ' ' || (c >= '\t' && c <= '\r') || c == 0x85 || c == 0xa0 || c == 0x1680 ||
                    (c >= 0x2000 && c <= 0x200a) || c == 0x2028 || c == 0x2029 || c == 0x202f ||
                    c == 0x205f || c == 0x3000;
    return is_space ? end - text : 0;
}

const char *pb_unicode_skip_space(const char *text)
{
    for (size_t size; (size = pb_unicode_space(text));)
        text += size;
    return text;
}

char *pb_unicode_trimmed(const char *text)
{
    const char *start = pb_unicode_skip_space(text), *end = start;
    for (text = start; pb_unicode_next(&text); text = pb_unicode_skip_space(text))
        end = text;
    return pb_copy_n(start, end - start);
}

bool pb_unicode_is_valid(const char *text)
{
    for (uint32_t c; (c = pb_unicode_next(&text));)
        if (c > PB_UNICODE_LAST || (c >= 0xd800 && c <= 0xdfff))
            return false;
    return true;
}

static locale_t utf8;

static void load_locale(void)
{
    utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

bool pb_unicode_is_alnum(uint32_t character)
{
    if (character < 0x80)
        return character && strchr(PB_ALNUM, (int)character);
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_locale);
    return utf8 && iswalnum_l(character, utf8);
}
