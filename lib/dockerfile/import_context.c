/* Finds files in the build context, respecting .dockerignore. */
#include "dockerfile/import_context.h"

#include "sandbox/stack.h"

static void read_ignored(pb_importing *self)
{
    const char *own = TEXT("%s.dockerignore", self->path);
    const char *path = pb_file_exists(own) ? own : TEXT("%s/.dockerignore", self->context);
    if (self->ignored || self->error)
        return;
    if (pb_dockerignore_read(path, &self->ignore_lines) < 0 ||
        pb_docker_patterns_compile(&self->ignore_lines, &self->ignored) < 0)
        return (void)pb_context("%s", path), pb_importing_stop(self);
}

static bool is_hidden(pb_importing *self, const char *name, bool is_folder)
{
    return *name && pb_docker_patterns_match(self->ignored, name) &&
           !(is_folder && pb_docker_patterns_may_reinclude(self->ignored, name));
}

const char *pb_importing_host_path(pb_importing *self, const char *name, const char **resolved)
{
    read_ignored(self);
    if (self->error)
        return NULL;
    name = pb_importing_path(self, "/", name);
    pb_strings stack = {(char *[]){(char *)self->context, NULL}, 1};
    PB_AUTO_FREE char *real = NULL;
    PB_AUTO_FREE char *found = pb_stack_find(&stack, name, &real);
    const char *inside = pb_importing_path(self, "/", real ?: "") + 1;
    const char *path = TEXT("%s/%s", self->context, inside);
    if (resolved)
        *resolved = inside;
    bool is_folder = pb_is_directory(path);
    return (found || !*inside) && pb_file_exists(path) && !is_hidden(self, name + 1, is_folder) &&
                   !is_hidden(self, inside, is_folder)
               ? path
               : NULL;
}

static void match_below(pb_importing *self, const char *folder, const char *pattern,
                        pb_strings *matches)
{
    const char *path = pb_importing_host_path(self, folder, NULL), *end = strchrnul(pattern, '/');
    if (!path)
        return;
    if (!*pattern)
        return pb_strings_add(matches, folder);
    const char *part = TEXT("%.*s", (int)(end - pattern), pattern), *rest = end + (*end != '\0');
    if (!strpbrk(part, "*?[\\"))
        return match_below(self, pb_importing_path(self, folder, part), rest, matches);
    PB_AUTO(pb_strings) names = {0};
    PB_AUTO_CLOSE int fd = pb_is_directory(path) ? pb_file_open(path, O_RDONLY | O_DIRECTORY) : -2;
    if (fd == -1 || (fd >= 0 && pb_directory_list(fd, path, &names) < 0))
        return pb_importing_stop(self);
    PB_EACH (name, names) {
        int fits = pb_docker_name_match(part, *name);
        if (fits < 0)
            return pb_importing_stop(self);
        const char *child = pb_importing_path(self, folder, *name);
        struct stat status;
        bool is_link =
            fstatat(fd, *name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(status.st_mode);
        if (fits && is_link && !*rest && !is_hidden(self, child + 1, false) &&
            !pb_importing_host_path(self, child, NULL))
            pb_importing_note(self, true, "%s is a symlink to nothing in the context", child + 1);
        /* BuildKit's search does not go through symlinks. */
        if (fits && !(is_link && *rest))
            match_below(self, child, rest, matches);
    }
}

static bool has_wildcard(const char *text)
{
    for (; *text; text++)
        if (*text == '\\' && text[1])
            text++;
        else if (strchr("*?[", *text))
            return true;
    return false;
}

pb_strings pb_importing_matches(pb_importing *self, const char *source)
{
    pb_strings matches = {0};
    const char *path = pb_importing_path(self, "/", source);
    if (has_wildcard(path))
        match_below(self, "/", path + 1, &matches);
    else if (pb_importing_host_path(self, path, NULL))
        pb_strings_add(&matches, path);
    if (!matches.count && !self->error)
        pb_importing_note(
            self, !has_wildcard(path),
            "there is no %s in %s, or .dockerignore leaves it out; --context names the folder",
            source, self->context);
    return matches;
}

const char *pb_importing_literal_pattern(pb_importing *self, const char *name)
{
    PB_AUTO(pb_buffer) pattern = {0};
    for (; *name; name++)
        pb_buffer_printf(&pattern,
                         strchr("*?[", *name) ? "[%c]"
                         : *name == '\\'      ? "\\%c"
                                              : "%c",
                         *name);
    return TEXT("%s", pb_buffer_text(&pattern));
}

const char *pb_importing_from_recipe(pb_importing *self, const char *path)
{
    PB_AUTO_FREE char *folder = pb_path_parent(self->options->recipe);
    PB_AUTO_FREE char *top = realpath(folder, NULL), *whole = realpath(path, NULL);
    const char *name = top && whole && pb_path_within(whole, top) ? TEXT(".%s", whole + strlen(top))
                                                                  : TEXT("%s", whole ?: path);
    if (!pb_unicode_is_valid(name))
        return pb_importing_note(self, true, "%s is left out, since its name is not UTF-8", name),
               NULL;
    return name;
}
