#include "ops/selection.h"

#include "sandbox/stack.h"

#define WILDCARDS "*?["

typedef struct {
    const pb_view *view;
    const pb_docker_patterns *excluded, *included;
    const char *included_start; /* what every included path starts with */
    pb_match *match;
} walk;

/* PASS descends into a folder, and takes it only if something in it is taken. */
typedef enum { SKIP, PASS, TAKE } verdict;

void pb_view_hide(pb_view *view, const pb_strings *host_paths)
{
    PB_EACH (path, *host_paths) {
        PB_AUTO_FREE char *partial = pb_path_partial(*path);
        struct stat status;
        if (stat(*path, &status) == 0)
            PB_PUSH(view->hidden, status);
        if (stat(partial, &status) == 0)
            PB_PUSH(view->hidden, status);
    }
}

void pb_view_release(pb_view *view)
{
    pb_strings_release(&view->stack);
    free(view->hidden.items);
}

static verdict decide_by(const pb_docker_patterns *unwanted, const char *path, bool is_folder)
{
    if (!unwanted || !*path || !pb_docker_patterns_match(unwanted, path))
        return TAKE;
    return is_folder && pb_docker_patterns_may_reinclude(unwanted, path) ? PASS : SKIP;
}

/* One of primusbuild's own files is taken only if a source names it. */
static verdict decide_in_view(const pb_view *view, const char *path, const struct stat *status,
                              bool is_named)
{
    PB_EACH (hidden, view->hidden)
        if (!is_named && hidden->st_ino == status->st_ino && hidden->st_dev == status->st_dev)
            return SKIP;
    return S_ISSOCK(status->st_mode) ? SKIP
                                     : decide_by(view->ignored, path, S_ISDIR(status->st_mode));
}

static verdict decide(const walk *self, const char *in_view, const char *path,
                      const struct stat *status)
{
    bool is_folder = S_ISDIR(status->st_mode);
    verdict of_view = decide_in_view(self->view, in_view, status, !*path);
    verdict of_request = decide_by(self->excluded, path, is_folder);
    if (self->included && *path && !pb_docker_patterns_match(self->included, path)) {
        size_t common = PB_MIN(strlen(path), strlen(self->included_start));
        bool may_lead = is_folder && strncmp(path, self->included_start, common) == 0;
        of_request = PB_MIN(of_request, may_lead ? PASS : SKIP);
    }
    return PB_MIN(of_view, of_request);
}

/* Takes ownership of `file`, which is at `in_view`. If it is a folder, `folders` are its copies in
 * the layers. */
static int add(const walk *self, pb_selected_file file, const char *in_view,
               const pb_strings *folders)
{
    verdict decision = decide(self, in_view, file.path, &file.status);
    if (self->view->is_context)
        file.status.st_uid = file.status.st_gid = 0;
    else if (file.host && S_ISDIR(file.status.st_mode))
        pb_stack_read_owner(file.host, &file.status);
    PB_PUSH(self->match->files, file);
    size_t count = self->match->files.count;
    PB_AUTO(pb_strings) names = {0};
    if (decision != SKIP)
        PB_TRY(pb_stack_list(folders, &names));
    PB_EACH (name, names) {
        PB_AUTO(pb_strings) merged = {0};
        PB_AUTO_FREE char *place = pb_path_join(in_view, *name);
        pb_selected_file child = {pb_path_join(file.path, *name)};
        child.host = pb_stack_child(folders, *name, &child.status, &merged);
        PB_TRY(add(self, child, place, &merged));
    }
    if (decision != TAKE && self->match->files.count == count) {
        free(file.path);
        free(file.host);
        self->match->files.count--;
    }
    return 0;
}

typedef struct {
    char *path; /* with no symlink in it */
    pb_selected_file file;
    pb_strings folders;
} found;

static void found_release(found *self)
{
    free(self->path);
    free(self->file.host);
    pb_strings_release(&self->folders);
}

static bool find(const pb_view *view, const char *path, found *result)
{
    free(pb_stack_find(&view->stack, path, &result->path));
    PB_AUTO(pb_strings) parts = pb_split(result->path ?: "", "/");
    result->file.status.st_mode = S_IFDIR | 0755;
    pb_strings_extend(&result->folders, (const char *const *)view->stack.items);
    PB_EACH (part, parts) {
        pb_strings merged = {0};
        free(result->file.host);
        result->file.host = pb_stack_child(&result->folders, *part, &result->file.status, &merged);
        pb_strings_release(&result->folders);
        result->folders = merged;
    }
    /* The result is still a symlink only if the symlinks form a loop. */
    return result->path &&
           (!parts.count || (result->file.host && !S_ISLNK(result->file.status.st_mode)));
}

static int fail_missing(const pb_view *view, const char *path, bool exists)
{
    (void)pb_fail("there is no /%s in the %s", path,
                  view->is_context ? "build context" : "stage or image");
    return exists ? pb_hint(".dockerignore leaves it out") : -1;
}

static int add_match(walk self, const char *path, bool is_required, pb_matches *matches)
{
    PB_AUTO(found) top = {0};
    if (!find(self.view, path, &top))
        return fail_missing(self.view, path, false);
    PB_PUSH(*matches, (pb_match){pb_copy(pb_path_name(path))});
    self.match = &matches->items[matches->count - 1];
    PB_TRY(add(&self, (pb_selected_file){pb_copy(""), PB_STEAL(top.file.host), top.file.status},
               top.path, &top.folders));
    if (self.match->files.count)
        return 0;
    free(self.match->name);
    free(self.match->files.items);
    matches->count--;
    return is_required ? fail_missing(self.view, path, true) : 0;
}

/* A wildcard does not descend through symlinks, but a symlink that it matches last is followed. */
static int add_fitting(const walk *self, const char *path, const pb_strings *folders,
                       char *const *parts, pb_matches *matches)
{
    PB_AUTO(pb_strings) names = {0};
    PB_TRY(pb_stack_list(folders, &names));
    PB_EACH (name, names) {
        int fits = pb_docker_name_match(*parts, *name);
        if (fits < 0)
            return pb_fail("\"%s\" is a malformed pattern", *parts);
        if (!fits)
            continue;
        struct stat status = {0};
        PB_AUTO(pb_strings) merged = {0};
        PB_AUTO_FREE char *child = pb_path_join(path, *name);
        free(pb_stack_child(folders, *name, &status, &merged));
        if (decide_in_view(self->view, child, &status, false) == SKIP)
            continue;
        if (parts[1])
            PB_TRY(add_fitting(self, child, &merged, parts + 1, matches));
        else
            PB_TRY(add_match(*self, child, false, matches));
    }
    return 0;
}

/* The length of what comes before the first wildcard. */
static size_t literal_length(const char *pattern)
{
    size_t length = 0;
    while (pattern[length] && !strchr(WILDCARDS, pattern[length]))
        length += pattern[length] == '\\' && pattern[length + 1] ? 2 : 1;
    return length;
}

static int select_with_parents(walk self, const char *pattern, pb_matches *matches)
{
    const char *pivot = strstr(pattern, "/./");
    PB_AUTO_FREE char *before = pb_copy_n(pattern, pivot ? pivot - pattern : 0);
    PB_AUTO_FREE char *root = pb_path_in_root(before);
    PB_AUTO_FREE char *rest = pb_path_in_root(pivot ?: pattern);
    PB_AUTO_FREE char *start = pb_copy_n(rest, strcspn(rest, WILDCARDS "\\"));
    PB_AUTO_FREE char *whole = pb_path_join(root, rest);
    PB_OWNED(pb_docker_patterns) *included = NULL;
    PB_AUTO(found) named = {0};
    if (pb_equal(start, rest) && !find(self.view, whole, &named))
        return fail_missing(self.view, whole, false);
    if (*rest)
        PB_TRY(pb_docker_patterns_compile(&(pb_strings){&rest, 1}, &included));
    self.included = included;
    self.included_start = start;
    return add_match(self, root, true, matches);
}

int pb_select(const pb_view *view, const pb_request *request, pb_matches *matches)
{
    walk self = {view, request->excluded};
    if (request->keeps_parents)
        return select_with_parents(self, request->pattern, matches);
    PB_AUTO_FREE char *pattern = pb_path_in_root(request->pattern);
    size_t length = literal_length(pattern);
    if (request->is_literal || !pattern[length])
        return add_match(self, pattern, true, matches);
    while (length && pattern[length - 1] != '/')
        length--;
    PB_AUTO_FREE char *folder = pb_copy_n(pattern, length);
    PB_AUTO(pb_strings) parts = pb_split(pattern + length, "/");
    PB_AUTO(found) top = {0};
    if (!find(view, folder, &top))
        return fail_missing(view, folder, false);
    return add_fitting(&self, top.path, &top.folders, parts.items, matches);
}

void pb_matches_release(pb_matches *matches)
{
    PB_EACH (match, *matches) {
        PB_EACH (file, match->files) {
            free(file->path);
            free(file->host);
        }
        free(match->files.items);
        free(match->name);
    }
    free(matches->items);
    *matches = (pb_matches){0};
}
