#include "ops/mode.h"

#include "core/text.h"

#include <sys/stat.h>

static mode_t bits_of(char letter, mode_t mode)
{
    switch (letter) {
    case 'r':
        return 0444;
    case 'w':
        return 0222;
    case 'x':
        return 0111;
    case 'X':
        return S_ISDIR(mode) || (mode & 0111) ? 0111 : 0;
    case 's':
        return 06000;
    case 't':
        return 01000;
    default: /* u, g or o stands for what that class has */
        return (mode >> (letter == 'u' ? 6 : letter == 'g' ? 3 : 0) & 7) * 0111;
    }
}

static bool apply_clause(const char **text, mode_t *mode)
{
    mode_t whose = 0;
    for (; **text && strchr("ugoa", **text); ++*text)
        whose |= **text == 'u' ? 04700 : **text == 'g' ? 02070 : **text == 'o' ? 01007 : 07777;
    whose = whose ?: 07777;
    if (!**text || !strchr("+-=", **text))
        return false;
    while (**text && strchr("+-=", **text)) {
        char action = *(*text)++;
        mode_t bits = 0;
        for (; **text && strchr("rwxXstugo", **text); ++*text)
            bits |= bits_of(**text, *mode) & whose;
        *mode = action == '-' ? *mode & ~bits : (action == '=' ? *mode & ~whose : *mode) | bits;
    }
    return true;
}

bool pb_mode_apply(const char *text, mode_t *mode)
{
    if (pb_only(text, "01234567")) {
        unsigned long bits = strtoul(text, NULL, 8);
        *mode = (*mode & S_IFMT) | (bits & 07777);
        return bits <= 07777;
    }
    while (apply_clause(&text, mode))
        if (*text++ != ',')
            return !text[-1];
    return false;
}
