#include "build/component/artifact_gather.h"

#include "sandbox/stack.h"

#include <fnmatch.h>
#include <limits.h>

#define ANY_FOLDERS "**"

/* A file or folder in a stack of layers. */
typedef struct {
    char *host_path; /* NULL if there is none */
    struct stat status;
    pb_strings folders; /* its copies in the layers */
    char *path;         /* in the artifact */
} item;

static void item_release(item *self)
{
    free(self->host_path);
    pb_strings_release(&self->folders);
    free(self->path);
}

static item child_of(const item *parent, const char *name)
{
    item child = {.path = pb_path_join(parent->path, name)};
    child.host_path = pb_stack_child(&parent->folders, name, &child.status, &child.folders);
    return child;
}

/* Fails on deep paths, because a name that exceeds PATH_MAX would silently be left out. */
static int list(const item *folder, pb_strings *names)
{
    PB_EACH (copy, folder->folders)
        if (strlen(*copy) + NAME_MAX + 2 > PATH_MAX)
            return pb_fail("the folders in %.60s... are nested too deeply", folder->path);
    return pb_stack_list(&folder->folders, names);
}

/* Never follows a symlink, since an earlier pattern may have copied one into the path. */
static int make_folders(const char *to, const char *path)
{
    PB_AUTO(pb_strings) parts = pb_split(path, "/");
    PB_AUTO(pb_buffer) place = {0};
    pb_buffer_printf(&place, "%s", to);
    PB_EACH (part, parts) {
        pb_buffer_printf(&place, "/%s", *part);
        struct stat status;
        if ((mkdir(place.data, 0755) < 0 && errno != EEXIST) || lstat(place.data, &status) < 0)
            return pb_fail_errno("cannot make %s", place.data);
        if (!S_ISDIR(status.st_mode))
            return pb_fail("two patterns give %s; rename one of them", place.data + strlen(to) + 1);
    }
    return 0;
}

/* After a name, ".." could climb out through another symlink, so it may only come first. */
static bool stays_inside(const char *link, const char *target)
{
    size_t depth = 0;
    for (const char *c = link; *c; c++)
        depth += *c == '/';
    PB_AUTO(pb_strings) parts = pb_split(target, "/");
    PB_EACH (part, parts) {
        if (pb_equal(*part, "..") && !depth--)
            return false;
        if (!pb_equal(*part, "..") && !pb_equal(*part, "."))
            depth = 0;
    }
    return *target != '/';
}

static int copy_symlink(const item *link, const char *place)
{
    PB_AUTO_FREE char *target = pb_entry_target(&(pb_entry){AT_FDCWD, link->host_path, link->path});
    if (!target)
        return -1;
    if (!stays_inside(link->path, target))
        return pb_fail("%s is a symlink that leads out of the artifact; put a copy in its place",
                       link->path);
    return symlink(target, place) < 0 ? pb_fail_errno("cannot make %s", place) : 0;
}

static int copy_file(const item *file, const char *place)
{
    PB_AUTO_CLOSE int from = pb_entry_open(&(pb_entry){AT_FDCWD, file->host_path, file->path});
    PB_TRY(from);
    PB_AUTO_CLOSE int copy = open(place, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                  file->status.st_mode & S_IXUSR ? 0755 : 0644);
    return copy < 0 ? pb_fail_errno("cannot make %s", place) : pb_copy_bytes(from, copy, place);
}

static int copy_item(const item *source, const char *to)
{
    if (S_ISDIR(source->status.st_mode)) {
        PB_AUTO(pb_strings) names = {0};
        PB_TRY(make_folders(to, source->path) ?: list(source, &names));
        PB_EACH (name, names) {
            PB_AUTO(item) child = child_of(source, *name);
            PB_TRY(copy_item(&child, to));
        }
        return 0;
    }
    PB_AUTO_FREE char *place = pb_path_join(to, source->path);
    if (lstat(place, &(struct stat){0}) == 0)
        return pb_fail("two patterns give %s; rename one of them", source->path);
    if (S_ISLNK(source->status.st_mode))
        return copy_symlink(source, place);
    return S_ISREG(source->status.st_mode)
               ? copy_file(source, place)
               : pb_fail("%s is no file, folder or symlink; remove it", source->path);
}

static int take(const char *to, const item *match)
{
    PB_AUTO_FREE char *folder = pb_copy_n(match->path, pb_path_name(match->path) - match->path);
    PB_TRY(make_folders(to, folder));
    return copy_item(match, to);
}

/* `open` marks the parts of the pattern that a name in this folder may match. So each entry is
 * visited once, however many ways ** can reach it. */
static int search(const char *to, const item *folder, const pb_strings *parts, bool *open)
{
    for (size_t i = 0; i + 1 < parts->count; i++)
        open[i + 1] |= open[i] && pb_equal(parts->items[i], ANY_FOLDERS);
    PB_AUTO(pb_strings) names = {0};
    PB_TRY(list(folder, &names));
    int found = 0;
    PB_EACH (name, names) {
        PB_AUTO_FREE bool *next = pb_alloc(parts->count + 1);
        for (size_t i = 0; i < parts->count; i++)
            if (open[i] && fnmatch(parts->items[i], *name, FNM_PERIOD) == 0)
                next[i + (i + 1 == parts->count || !pb_equal(parts->items[i], ANY_FOLDERS))] = true;
        PB_AUTO(item) child = child_of(folder, *name);
        int result = 0;
        if (next[parts->count])
            result = take(to, &child) ?: 1;
        else if (child.folders.count && memchr(next, true, parts->count))
            result = search(to, &child, parts, next);
        PB_TRY(result);
        found |= result;
    }
    return found;
}

static int take_contents(const item *folder, const char *to)
{
    PB_AUTO(pb_strings) names = {0};
    PB_TRY(list(folder, &names) ?: copy_item(folder, to));
    return names.count > 0;
}

int pb_artifact_gather(const pb_strings *stack, const char *start, const char *pattern,
                       const char *to)
{
    PB_AUTO(item)
    folder = {NULL, {.st_mode = S_IFDIR}, pb_stack_folders(stack, start), pb_copy("")};
    PB_AUTO(pb_strings) parts = pb_split(pattern, "/");
    if (!parts.count)
        return take_contents(&folder, to);
    if (strpbrk(pattern, PB_WILDCARDS)) {
        PB_AUTO_FREE bool *open = pb_alloc(parts.count);
        *open = true;
        return search(to, &folder, &parts, open);
    }
    PB_AUTO(item) named = child_of(&folder, parts.items[0]);
    if (!named.folders.count)
        return named.host_path ? take(to, &named) ?: 1 : 0;
    *named.path = '\0';
    return take_contents(&named, to);
}

static int check_link(const pb_entry *entry, void *unused)
{
    if (!S_ISLNK(entry->status.st_mode) || faccessat(entry->parent, entry->name, F_OK, 0) == 0)
        return 0;
    return pb_fail("%s is a symlink to something that the artifact lacks; add a pattern for that",
                   entry->path);
}

int pb_artifact_check_links(const char *dir)
{
    return pb_tree_walk(dir, check_link, NULL, NULL);
}
