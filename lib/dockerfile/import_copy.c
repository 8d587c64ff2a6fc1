/* COPY and ADD, with .dockerignore. */
#include "dockerfile/importing.h"

#include "core/file.h"

#include <fnmatch.h>
#include <glob.h>

#define QUOTE(word) pb_importing_quote(self, word)

/* What `pattern` leaves out below `path`, both from the context's top. Returns true if it is all.
 */
static bool narrow(pb_importing *self, const char *pattern, const char *path, pb_strings *inside)
{
    if (!*pattern || pb_equal(pattern, "**"))
        return true;
    const char *deep = pb_after(pattern, "**/"), *middle = strstr(pattern, "/**/");
    if (!*path) {
        pb_strings_add(inside, deep ?: pattern);
        if (deep && strchr(deep, '/'))
            pb_strings_addf(inside, "*/%s", deep);
        if (middle)
            pb_strings_addf(inside, "%.*s%s", (int)(middle - pattern), pattern,
                            middle + strlen("/**"));
        if (!deep && !strchr(pattern, '/'))
            pb_importing_note(self, false, ".dockerignore's %s now holds at every depth", pattern);
        return false;
    }
    size_t own = strcspn(path, "/"), asked = strcspn(pattern, "/");
    const char *below = path + own + (path[own] == '/');
    if (deep)
        return narrow(self, deep, path, inside) || narrow(self, pattern, below, inside);
    return fnmatch(TEXT("%.*s", (int)asked, pattern), TEXT("%.*s", (int)own, path), 0) == 0 &&
           narrow(self, pattern + asked + (pattern[asked] == '/'), below, inside);
}

static bool is_ignored(pb_importing *self, const char *path, pb_strings *inside)
{
    const char *own = TEXT("%s.dockerignore", self->path);
    PB_AUTO(pb_buffer) text = {0};
    pb_file_read(pb_file_exists(own) ? own : TEXT("%s/.dockerignore", self->context), 1 << 20,
                 &text);
    pb_error_clear();
    PB_AUTO(pb_strings) lines = pb_split(pb_skip_bom(pb_buffer_text(&text)), "\r\n");
    const char *name = pb_importing_path(self, "/", path + strlen(self->context)) + 1;
    bool ignored = false;
    PB_EACH (line, lines) {
        const char *pattern = pb_trim(*line);
        if (*pattern == '!')
            pb_importing_note(self, true, ".dockerignore's %s is left out", pattern);
        else if (*pattern && *pattern != '#')
            ignored |= narrow(self, pb_importing_path(self, "/", pattern) + 1, name, inside);
    }
    return ignored;
}

/* A path source is relative to the recipe. NULL if .dockerignore names it. */
static json_t *path_source(pb_importing *self, const char *path)
{
    PB_AUTO(pb_strings) excluded = {0};
    PB_AUTO_FREE char *folder = pb_path_parent(self->options->recipe);
    PB_AUTO_FREE char *top = realpath(folder, NULL);
    PB_AUTO_FREE char *whole = realpath(path, NULL);
    if (is_ignored(self, path, &excluded))
        return NULL;
    const char *name = top && whole && pb_path_within(whole, top) ? TEXT(".%s", whole + strlen(top)) : whole ?: path;
    if (pb_equal(name, "."))
        pb_strings_add(&excluded, pb_path_name(self->options->recipe));
    return json_pack("{s:s*, s:o*}", "path", pb_value_of(self->pool, name).template, "exclude",
                     excluded.count && pb_is_directory(path) ? pb_json_from_strings(&excluded)
                                                             : NULL);
}

static void copy_one(pb_importing *self, pb_buffer *script, json_t *source, const char *from,
                     const char *to, const char *mode)
{
    bool is_url = json_object_get(source, "url"), is_folder = !is_url && pb_is_directory(from);
    bool is_archive = pb_equal(self->at->verb, "ADD") && !is_url && !is_folder &&
                      fnmatch("*.@(tar|tar.*|tgz|txz|tbz|tbz2)", from, FNM_EXTMATCH) == 0;
    const char *dir = pb_importing_source(self, source);
    const char *parent = is_folder || is_archive || pb_ends_with(to, "/")
                             ? to
                             : pb_pool_own(self->pool, pb_path_parent(to));
    const char *content = is_folder ? TEXT("%s/.", dir) : TEXT("\"%s/$(ls -A %s)\"", dir, dir);
    pb_buffer_printf(script, " &&\nmkdir -p %s && ", QUOTE(parent));
    if (mode)
        pb_buffer_printf(script, "chmod -R %s %s && ", QUOTE(mode), content);
    if (is_archive)
        pb_buffer_printf(script, "tar -xf %s -C %s", content, QUOTE(to));
    else if (!is_folder)
        pb_buffer_printf(
            script, "cp -fp %s %s", content,
            QUOTE(parent == to && !is_url ? TEXT("%s%s", to, pb_path_name(from)) : to));
    else /* -p would change the folders that are there, and without it a file keeps its old mode. */
        pb_buffer_printf(
            script, "cp -RPf %s %s &&\n(cd %s && find . -type f %s -exec chmod %s %s/{} \\;)",
            content, QUOTE(to), dir, mode ? "" : "-perm -100", QUOTE(mode ?: "755"), QUOTE(to));
}

static void copy_matches(pb_importing *self, pb_buffer *script, const char *from, const char *to,
                         const char *mode)
{
    glob_t matches = {0};
    bool is_pattern = strpbrk(from, "*?[");
    if (glob(TEXT("%s/%s", self->context, from), GLOB_PERIOD, NULL, &matches) != 0)
        pb_importing_note(self, true, "there is no %s in %s; name the folder with --context", from,
                          self->context);
    for (size_t i = 0; i < matches.gl_pathc; i++) {
        const char *path = matches.gl_pathv[i];
        bool is_dot = is_pattern &&
                      fnmatch("*/@(.|..)?(/*)", path + strlen(self->context), FNM_EXTMATCH) == 0 &&
                      !pb_after(from, "./");
        is_dot |= is_pattern && pb_only(pb_path_name(path), ".");
        json_t *source = is_dot ? NULL : path_source(self, path);
        if (source)
            copy_one(self, script, source, path, to, mode);
        else if (!is_pattern)
            pb_importing_note(self, true, ".dockerignore leaves out %s", from);
    }
    globfree(&matches);
}

void pb_importing_copy(pb_importing *self)
{
    const char *rest = self->at->rest;
    PB_AUTO(pb_strings) flags = pb_importing_flags(self, &rest);
    PB_AUTO(pb_strings) words = {0};
    if (!pb_importing_array(rest, &words))
        words = pb_words_split(rest);
    PB_EACH (flag, flags)
        if (!pb_after(*flag, "chmod=") && !pb_after(*flag, "chown=") && !pb_after(*flag, "link"))
            return pb_importing_note(self, true, "%s --%s is left out%s", self->at->verb, *flag,
                                     pb_after(*flag, "from=") ? "; make that stage a component"
                                                              : "");
    if (words.count < 2 || strchr(rest, '\n'))
        return pb_importing_note(self, true, "%s is left out; it takes files and a place",
                                 self->at->verb);
    bool is_joined = pb_importing_open(self);
    const char *owner = pb_env_get(&flags, "chown");
    if (owner && pb_only(owner, PB_DIGITS ":") && !is_joined)
        pb_json_set_text(self->component, "owner",
                         strchr(owner, ':') ? owner : TEXT("%s:%s", owner, owner));
    else if (owner)
        pb_importing_note(self, true, "--chown is left out; give the component a numeric `owner`");
    const char *place = pb_importing_expand(self, words.items[words.count - 1]).text;
    const char *to = TEXT("%s%s", pb_importing_path(self, self->workdir, place),
                          pb_ends_with(place, "/") || pb_ends_with(place, ".") ? "/" : "");
    const char *mode = pb_env_get(&flags, "chmod");
    PB_AUTO(pb_buffer) script = {0};
    pb_buffer_printf(&script, "true");
    for (size_t i = 0; i + 1 < words.count; i++) {
        const char *from = pb_importing_expand(self, words.items[i]).text;
        if (strstr(from, "://"))
            copy_one(self, &script, json_pack("{s:s*, s:s}", "url", from, "extract", "false"), from,
                     to, mode ?: "600");
        else
            copy_matches(self, &script, from, to, mode);
    }
    self->clone = NULL;
    pb_importing_command(self, pb_after(script.data, "true &&\n") ?: script.data, is_joined);
}
