/* A path source's `exclude` is a plainer language than .dockerignore. Patterns are translated where
 * they can be, and then held against the files that are there. */
#include "dockerfile/import_context.h"

#include "source/local.h"

/* A pattern without a slash holds at every depth, and one in brackets matches nothing, so
 * [b/]uild is `build` at the top alone. */
static const char *anchored(pb_importing *self, const char *pattern)
{
    if (strchr(pattern, '/'))
        return pattern;
    const char *at = pattern;
    while (*at == '*' || *at == '?' || (unsigned char)*at >= 0x80)
        at++;
    int before = (int)(at - pattern);
    if (!*at)
        return pb_only(pattern, "*") ? "[!/]*" : pattern;
    const char *close = *at == '[' && at[1] ? strchr(at + 2, ']') : NULL;
    if (close)
        return TEXT("%.*s/%s", (int)(close - pattern), pattern, close);
    at += *at == '\\' && at[1];
    return TEXT("%.*s[%s%c/]%s", before, pattern, strchr("!^]\\", *at) ? "\\" : "", *at, at + 1);
}

/* Adds what `pattern` leaves out below the folder `path`, both from the same top. */
static void narrow(pb_importing *self, const char *pattern, const char *path, pb_strings *found)
{
    const char *deep = pb_after(pattern, "**/");
    if (strstr(deep ?: pattern, "**") || !*pattern)
        return;
    if (deep && !strchr(deep, '/'))
        return pb_strings_add(found, deep);
    if (!*path && !deep)
        return pb_strings_add(found, anchored(self, pattern));
    size_t own = strcspn(path, "/"), asked = strcspn(pattern, "/");
    if (!deep &&
        pb_docker_name_match(TEXT("%.*s", (int)asked, pattern), TEXT("%.*s", (int)own, path)) == 1)
        narrow(self, pattern + asked + (pattern[asked] == '/'), path + own + (path[own] == '/'),
               found);
    pb_error_clear();
}

static bool excludes(const pb_strings *patterns, const char *path)
{
    PB_EACH (pattern, *patterns)
        if (pb_local_excludes(*pattern, path))
            return true;
    return false;
}

static bool spares_the_kept(const pb_context_entries *entries, const char *pattern)
{
    PB_EACH (entry, *entries)
        if (entry->is_kept && pb_local_excludes(pattern, entry->path))
            return false;
    return true;
}

pb_strings pb_importing_excludes(pb_importing *self, const pb_context_entries *entries,
                                 const char *top, const pb_strings *own)
{
    PB_AUTO(pb_strings) candidates = {0};
    PB_EACH (line, self->ignore_lines)
        if (**line != '!')
            narrow(self, *line, top, &candidates);
    PB_EACH (line, *own)
        if (**line != '!')
            narrow(self, pb_pool_own(self->pool, pb_path_clean(*line)), "", &candidates);
    pb_strings patterns = {0};
    PB_EACH (candidate, candidates)
        if (pb_unicode_is_valid(*candidate) && !pb_strings_has(&patterns, *candidate) &&
            spares_the_kept(entries, *candidate))
            pb_strings_add(&patterns, *candidate);
    PB_AUTO(pb_strings) listed = {0};
    PB_EACH (entry, *entries) {
        bool is_topmost = entry->parent < 0 || entries->items[entry->parent].is_kept;
        if (entry->is_kept || !is_topmost || pb_equal(pb_path_name(entry->path), ".git") ||
            excludes(&patterns, entry->path))
            continue;
        const char *pattern = anchored(self, pb_importing_literal_pattern(self, entry->path));
        if (pb_unicode_is_valid(pattern) &&
            (strchr(pattern, '/') || spares_the_kept(entries, pattern)))
            pb_strings_add(&listed, pattern);
        else
            pb_importing_note(self, true, "`exclude` cannot name %s, so it is copied", entry->path);
        if (!entry->is_own)
            pb_importing_note(self, false,
                              "`exclude` cannot express some of the patterns, so it lists the "
                              "files that they fit now");
    }
    pb_strings_extend(&patterns, (const char *const *)listed.items);
    return patterns;
}
