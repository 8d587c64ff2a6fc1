#include "init/pattern.h"

#include <fnmatch.h>
#include <regex.h>

enum { MOST_GROUPS = 8 };

bool pb_is_like(const char *name, const char *pattern)
{
    return fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

pb_strings pb_find_all(const char *text, const char *expression, size_t group)
{
    pb_strings found = {0};
    regex_t compiled;
    if (regcomp(&compiled, expression, REG_EXTENDED | REG_ICASE | REG_NEWLINE) != 0)
        abort();
    regoff_t size = (regoff_t)strlen(text);
    for (regmatch_t groups[MOST_GROUPS] = {{0, size}};
         regexec(&compiled, text, MOST_GROUPS, groups, REG_STARTEND) == 0;
         groups[0] = (regmatch_t){groups[0].rm_eo, size})
        pb_strings_take(&found, pb_copy_n(text + groups[group].rm_so,
                                          groups[group].rm_eo - groups[group].rm_so));
    regfree(&compiled);
    return found;
}

bool pb_mentions(const char *text, const char *expression)
{
    PB_AUTO(pb_strings) found = pb_find_all(text, expression, 0);
    return found.count;
}

void pb_add_words(pb_strings *list, const char *words)
{
    PB_AUTO(pb_strings) more = pb_split(words, " ");
    PB_EACH (word, more)
        if (!pb_strings_has(list, *word))
            pb_strings_add(list, *word);
}
