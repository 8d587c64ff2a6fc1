/* Writes trees from their blobs, so that no user's autocrlf or filter settings reach a build. */
#include "source/git_internal.h"

#include "core/progress.h"
#include "core/tree.h"
#include "source/url.h"

enum { SUBMODULE_DEPTH_LIMIT = 16 };

PB_DEFINE_CLEANUP(git_config_iterator, git_config_iterator_free)

typedef struct {
    const char *dir; /* NULL to fetch only */
    json_t *submodules;
    size_t lfs_pointers;
    char *first_lfs_pointer;
    bool may_retry, is_retry;
} checkout;

typedef struct {
    pb_git_source *source;
    git_repository *repository;
    const pb_commit *commit;
    const git_object *root;
    const char *prefix; /* where it lies in the checkout */
    int depth;
} module;

static int write_module(checkout *state, module *self, const pb_commit *commit);

static bool wanted(const pb_git_source *source, const char *path)
{
    if (!source->sparse || !source->sparse->count)
        return true;
    PB_EACH (kept, *source->sparse)
        if (pb_path_within(path, *kept) || pb_path_within(*kept, path))
            return true;
    return false;
}

/* As git does it: each ../ takes one part off the superproject's URL. */
static char *submodule_url(const char *parent, const char *url)
{
    if (!pb_after(url, "./") && !pb_after(url, "../"))
        return pb_copy(url);
    PB_AUTO_FREE char *base = pb_copy_n(parent, strlen(parent) - pb_ends_with(parent, "/"));
    for (; pb_after(url, "./") || pb_after(url, "../"); url = strchr(url, '/') + 1) {
        char *cut = strrchr(base, '/') ?: strrchr(base, ':');
        if (url[1] == '.' && cut)
            cut[*cut == ':'] = '\0';
    }
    return pb_format("%s%s%s", base, pb_ends_with(base, ":") ? "" : "/", url);
}

/* Leaves `url` NULL if .gitmodules does not list the path. */
static int find_submodule(const module *self, const char *path, char **url)
{
    PB_OWNED(git_object) *file = NULL;
    if (git_object_lookup_bypath(&file, self->root, ".gitmodules", GIT_OBJECT_BLOB) < 0)
        return 0;
    /* libgit2 reads configuration only from files. */
    PB_AUTO(pb_scratch) scratch = {0};
    PB_TRY(pb_scratch_make(&scratch, self->source->mirrors_dir));
    PB_AUTO_FREE char *copy = pb_path_join(scratch.path, "gitmodules");
    const git_blob *blob = (git_blob *)file;
    PB_TRY(pb_file_write(copy, git_blob_rawcontent(blob), git_blob_rawsize(blob)));
    PB_OWNED(git_config) *config = NULL;
    PB_OWNED(git_config_iterator) *paths = NULL;
    if (git_config_open_ondisk(&config, copy) < 0 ||
        git_config_iterator_glob_new(&paths, config, "^submodule\\..*\\.path$") < 0)
        return pb_git_failure(".gitmodules");
    for (git_config_entry *entry; !*url && git_config_next(&entry, paths) == 0;) {
        PB_AUTO_FREE char *listed = pb_path_inside(entry->value ?: "");
        PB_AUTO_FREE char *key =
            pb_format("%.*surl", (int)(strlen(entry->name) - strlen("path")), entry->name);
        git_buf value = {0};
        if (pb_equal(listed, path) && git_config_get_string_buf(&value, config, key) == 0)
            *url = submodule_url(self->source->url, value.ptr);
        git_buf_dispose(&value);
    }
    return 0;
}

static bool is_local(const char *url)
{
    return pb_after(url, "file:") || url[strcspn(url, ":/")] != ':';
}

static int write_submodule(checkout *state, const module *parent, const char *path,
                           const git_oid *id)
{
    PB_AUTO_FREE char *url = NULL;
    PB_TRY(find_submodule(parent, path + strlen(parent->prefix) + !!*parent->prefix, &url));
    if (!url) {
        pb_warn("the submodule %s is not in .gitmodules, and stays empty", path);
        return 0;
    }
    if (is_local(url) && !is_local(parent->source->url))
        return pb_fail("the submodule %s names the local folder %s, which a remote repository may "
                       "not do; set submodules: false",
                       path, url);
    if (parent->depth >= SUBMODULE_DEPTH_LIMIT)
        return pb_fail("submodules nest deeper than the limit of %d", SUBMODULE_DEPTH_LIMIT);
    pb_commit commit;
    git_oid_tostr(commit.hex, sizeof commit.hex, id);
    if (state->submodules)
        pb_json_set_text(state->submodules, path, commit.hex);
    pb_git_source source = *parent->source;
    source.url = url;
    module child = {&source, .prefix = path, .depth = parent->depth + 1};
    int result = write_module(state, &child, &commit);
    parent->source->gone = source.gone;
    return result < 0 ? pb_context("submodule %s", path) : 0;
}

static int write_blob(checkout *state, const git_blob *blob, git_filemode_t mode, const char *path)
{
    PB_AUTO_FREE char *file = pb_path_join(state->dir, path);
    const char *data = git_blob_rawcontent(blob);
    size_t size = git_blob_rawsize(blob);
    PB_AUTO_FREE char *start = pb_copy_n(data, PB_MIN(size, 4096));
    if (mode == GIT_FILEMODE_LINK)
        return symlink(start, file) < 0 ? pb_fail_errno("cannot make the symlink %s", path) : 0;
    if (size < 1024 && pb_after(start, "version https://git-lfs.") && !state->lfs_pointers++)
        state->first_lfs_pointer = pb_copy(path);
    PB_AUTO_CLOSE int fd = open(file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                mode == GIT_FILEMODE_BLOB_EXECUTABLE ? 0755 : 0644);
    return fd < 0 ? pb_fail_errno("cannot create %s", path) : pb_write_all(fd, data, size, path);
}

/* The mirror has the commit, so it should have all below it. */
static int fail_to_read(checkout *state, const module *self)
{
    pb_git_failure(self->source->url);
    state->may_retry = !self->source->offline && !state->is_retry &&
                       pb_git_mirror_repair(self->source, self->commit) == 0;
    return -1;
}

static int write_tree(checkout *state, const module *self, const git_tree *tree, const char *dir)
{
    for (size_t i = 0; i < git_tree_entrycount(tree); i++) {
        const git_tree_entry *entry = git_tree_entry_byindex(tree, i);
        const char *name = git_tree_entry_name(entry);
        if (strchr(name, '/') || pb_equal(name, ".") || pb_equal(name, ".."))
            return pb_fail("the commit holds an entry named \"%s\", which git forbids", name);
        PB_AUTO_FREE char *path = pb_path_join(dir, name);
        git_object_t type = git_tree_entry_type(entry);
        if (!wanted(self->source, path) || (type == GIT_OBJECT_BLOB && !state->dir))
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

static int write_module(checkout *state, module *self, const pb_commit *commit)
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
    return write_tree(state, self, (git_tree *)root, self->prefix);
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
    int result = write_module(&state, &(module){source, .prefix = ""}, commit);
    if (state.may_retry) {
        free(state.first_lfs_pointer);
        state = (checkout){dir, submodules, .is_retry = true};
        result = dir ? pb_tree_remove(dir) ?: pb_make_directories(dir) : 0;
        result = result ?: write_module(&state, &(module){source, .prefix = ""}, commit);
    }
    PB_AUTO_FREE char *first = state.first_lfs_pointer;
    if (first)
        pb_warn("the checkout holds %zu Git LFS pointer%s in place of content, such as %s; if the "
                "build needs one, add it as a url source",
                state.lfs_pointers, state.lfs_pointers > 1 ? "s" : "", first);
    return result == 0 && dir ? check_sparse_paths(source, dir) : result;
}
