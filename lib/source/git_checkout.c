/* Writes trees from their blobs, so that no user's autocrlf or filter settings reach a build. */
#include "source/git_lfs.h"

#include "core/progress.h"
#include "core/tree.h"
#include "source/url.h"

enum { SUBMODULE_DEPTH_LIMIT = 16 };

typedef struct {
    const char *dir; /* NULL to fetch only */
    json_t *submodules;
    pb_lfs_objects *lfs; /* of the module that is being written */
    size_t lfs_pointers; /* how many stay pointers */
    char *first_lfs_pointer;
    bool may_retry, is_retry;
} checkout;

static int write_module(checkout *state, pb_git_module *self, const pb_commit *commit);

static bool wanted(const pb_git_source *source, const char *path)
{
    if (!source->sparse || !source->sparse->count)
        return true;
    PB_EACH (kept, *source->sparse)
        if (pb_path_within(path, *kept) || pb_path_within(*kept, path))
            return true;
    return false;
}

static int write_submodule(checkout *state, const pb_git_module *parent, const char *path,
                           const git_oid *id)
{
    PB_AUTO_FREE char *url = NULL;
    pb_commit commit;
    git_oid_tostr(commit.hex, sizeof commit.hex, id);
    bool is_skipped = false;
    PB_TRY(pb_git_module_find(parent, path + strlen(parent->prefix) + !!*parent->prefix, &commit,
                              &url, &is_skipped));
    if (is_skipped) {
        if (state->dir)
            pb_note("the submodule %s is marked `update = none`, and stays empty", path);
        json_array_append_new(parent->source->skipped, json_string(path));
        return 0;
    }
    if (!url) {
        pb_warn("the submodule %s is not in .gitmodules, and stays empty", path);
        return 0;
    }
    if (pb_git_is_local(url) && !pb_git_is_local(parent->source->url))
        return pb_fail("the submodule %s names the local folder %s, which a remote repository may "
                       "not do; set submodules: false",
                       path, url);
    if (parent->depth >= SUBMODULE_DEPTH_LIMIT)
        return pb_fail("submodules nest deeper than the limit of %d", SUBMODULE_DEPTH_LIMIT);
    if (state->submodules)
        pb_json_set_text(state->submodules, path, commit.hex);
    pb_git_source source = *parent->source;
    source.url = url;
    pb_git_module child = {&source, .prefix = path, .depth = parent->depth + 1};
    int result = write_module(state, &child, &commit);
    return result < 0 ? pb_context("submodule %s", path) : 0;
}

static int note_pointer(checkout *state, const char *text, const char *path)
{
    pb_lfs_object object;
    if (!state->lfs) {
        if (!state->lfs_pointers++)
            state->first_lfs_pointer = pb_copy(path);
        return 0;
    }
    if (!pb_lfs_parse_pointer(text, &object))
        return pb_fail("%s is a damaged LFS pointer, or one that needs an LFS extension", path);
    object.path = pb_copy(path);
    PB_PUSH(*state->lfs, object);
    return 0;
}

static int write_blob(checkout *state, const git_blob *blob, git_filemode_t mode, const char *path)
{
    const char *data = git_blob_rawcontent(blob);
    size_t size = git_blob_rawsize(blob);
    PB_AUTO_FREE char *start = pb_copy_n(data, PB_MIN(size, 4096));
    if (mode != GIT_FILEMODE_LINK && size < PB_LFS_POINTER_LIMIT &&
        pb_after(start, PB_LFS_POINTER_START))
        PB_TRY(note_pointer(state, start, path));
    if (!state->dir)
        return 0;
    PB_AUTO_FREE char *file = pb_path_join(state->dir, path);
    if (mode == GIT_FILEMODE_LINK)
        return symlink(start, file) < 0 ? pb_fail_errno("cannot make the symlink %s", path) : 0;
    PB_AUTO_CLOSE int fd = open(file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                mode == GIT_FILEMODE_BLOB_EXECUTABLE ? 0755 : 0644);
    return fd < 0 ? pb_fail_errno("cannot create %s", path) : pb_write_all(fd, data, size, path);
}

/* The mirror has the commit, so it should have all below it. */
static int fail_to_read(checkout *state, const pb_git_module *self)
{
    pb_git_failure(self->source->url);
    state->may_retry = !self->source->offline && !state->is_retry &&
                       pb_git_mirror_repair(self->source, self->commit) == 0;
    return -1;
}

static int write_tree(checkout *state, const pb_git_module *self, const git_tree *tree,
                      const char *dir)
{
    for (size_t i = 0; i < git_tree_entrycount(tree); i++) {
        const git_tree_entry *entry = git_tree_entry_byindex(tree, i);
        const char *name = git_tree_entry_name(entry);
        if (strchr(name, '/') || pb_equal(name, ".") || pb_equal(name, ".."))
            return pb_fail("the commit holds an entry named \"%s\", which git forbids", name);
        PB_AUTO_FREE char *path = pb_path_join(dir, name);
        git_object_t type = git_tree_entry_type(entry);
        if (!wanted(self->source, path) || (type == GIT_OBJECT_BLOB && !state->dir && !state->lfs))
            continue;
        /* Every name is created anew, so none can be an earlier entry's symlink. */
        PB_AUTO_FREE char *folder = state->dir ? pb_path_join(state->dir, path) : NULL;
        if (folder && type != GIT_OBJECT_BLOB && mkdir(folder, 0755) < 0)
            return pb_fail_errno("cannot make the folder %s", path);
        if (type == GIT_OBJECT_COMMIT) {
            if (self->source->submodules)
                PB_TRY(write_submodule(state, self, path, git_tree_entry_id(entry)));
            continue;
        }
        PB_OWNED(git_object) *object = NULL;
        if (git_tree_entry_to_object(&object, self->repository, entry) < 0)
            return fail_to_read(state, self);
        PB_TRY(type == GIT_OBJECT_TREE
                   ? write_tree(state, self, (git_tree *)object, path)
                   : write_blob(state, (git_blob *)object, git_tree_entry_filemode(entry), path));
    }
    return 0;
}

static int write_history(checkout *state, const pb_git_module *self)
{
    pb_git_source *source = self->source;
    const char *key = *self->prefix ? self->prefix : PB_GIT_TOP;
    if (source->pins_history)
        return pb_git_history_pin(source, self->commit,
                                  pb_json_member(source->history, key, json_object()));
    const json_t *history = json_object_get(source->history, key);
    PB_AUTO(pb_strings) commits = {0};
    PB_TRY(
        pb_git_history_fetch(source, self->commit, json_object_get(history, "shallow"), &commits));
    PB_AUTO_FREE char *dir = state->dir ? pb_path_join(state->dir, self->prefix) : NULL;
    return dir ? pb_git_directory_write(self, history, &commits, dir) : 0;
}

static int write_module(checkout *state, pb_git_module *self, const pb_commit *commit)
{
    PB_OWNED(git_repository) *repository = NULL;
    PB_TRY(pb_git_mirror_with(self->source, commit, &repository));
    self->commit = commit;
    PB_AUTO_FREE char *name = pb_format("%s^{tree}", commit->hex);
    PB_OWNED(git_object) *root = NULL;
    if (git_revparse_single(&root, repository, name) < 0)
        return fail_to_read(state, self);
    self->repository = repository;
    self->root = root;
    PB_AUTO(pb_lfs_objects) objects = {0};
    pb_lfs_objects *outer = state->lfs;
    state->lfs = self->source->lfs ? &objects : NULL;
    int result = write_tree(state, self, (git_tree *)root, self->prefix);
    state->lfs = outer;
    PB_TRY(result ?: pb_lfs_fetch(self, &objects));
    if (state->dir)
        PB_TRY(pb_lfs_write(self->source, &objects, state->dir));
    return self->source->history ? write_history(state, self) : 0;
}

static int check_sparse_paths(const pb_git_source *source, const char *dir)
{
    struct stat status;
    if (source->sparse)
        PB_EACH (kept, *source->sparse) {
            PB_AUTO_FREE char *path = pb_path_join(dir, *kept);
            if (lstat(path, &status) < 0)
                return pb_fail("sparse lists \"%s\", which the commit lacks; it takes paths from "
                               "the repository's top, not patterns",
                               *kept);
        }
    return 0;
}

int pb_git_checkout(pb_git_source *source, const pb_commit *commit, const char *dir,
                    json_t *submodules)
{
    checkout state = {dir, submodules};
    int result = write_module(&state, &(pb_git_module){source, .prefix = ""}, commit);
    if (state.may_retry) {
        free(state.first_lfs_pointer);
        state = (checkout){dir, submodules, .is_retry = true};
        result = dir ? pb_tree_remove(dir) ?: pb_make_directories(dir) : 0;
        result = result ?: write_module(&state, &(pb_git_module){source, .prefix = ""}, commit);
    }
    PB_AUTO_FREE char *first = state.first_lfs_pointer;
    if (first)
        pb_warn("the checkout holds %zu Git LFS pointer%s in place of content, such as %s; if the "
                "build needs one, give the source `lfs: true`",
                state.lfs_pointers, state.lfs_pointers > 1 ? "s" : "", first);
    return result == 0 && dir ? check_sparse_paths(source, dir) : result;
}
