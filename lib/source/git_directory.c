/* Writes a checkout's .git from the commit and its pinned history alone, so that it holds no URL,
 * login, host path or time of day. */
#include "source/git_internal.h"

#include "core/file.h"

PB_DEFINE_CLEANUP(git_index, git_index_free)

/* The index cannot know a file's inode, so git is to compare only times and sizes. */
static const char config[] = "[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n"
                             "\tbare = false\n\tcheckStat = minimal\n\ttrustctime = false\n"
                             "\tlogAllRefUpdates = false\n[gc]\n\tauto = 0\n"
                             "[submodule]\n\tactive = .\n";

typedef struct {
    const pb_git_source *source;
    const char *dir;
    git_odb *objects;
    git_index *index;
} indexer;

static int add_to_index(const char *folder, const git_tree_entry *entry, void *context)
{
    const indexer *self = context;
    if (git_tree_entry_type(entry) == GIT_OBJECT_TREE)
        return 0;
    PB_AUTO_FREE char *path = pb_format("%s%s", folder, git_tree_entry_name(entry));
    PB_AUTO_FREE char *file = pb_path_join(self->dir, path);
    git_index_entry record = {.mtime.seconds = (int32_t)self->source->file_time,
                              .mode = git_tree_entry_filemode(entry),
                              .id = *git_tree_entry_id(entry),
                              .path = path};
    struct stat status;
    size_t size = 0;
    git_object_t type;
    if (lstat(file, &status) < 0) {
        record.flags_extended = GIT_INDEX_ENTRY_SKIP_WORKTREE;
    } else if (git_tree_entry_type(entry) == GIT_OBJECT_BLOB) {
        PB_TRY(git_odb_read_header(&size, &type, self->objects, &record.id));
        record.file_size = (uint32_t)status.st_size;
        /* Neither LFS content nor a recipe's patches are to make a version "dirty". */
        if (size != (size_t)status.st_size || self->source->only_for_version)
            record.flags = GIT_INDEX_ENTRY_VALID;
    }
    return git_index_add(self->index, &record);
}

static int write_index(const pb_git_module *module, const char *dir)
{
    PB_AUTO_FREE char *path = pb_path_join(dir, ".git/index");
    PB_OWNED(git_index) *index = NULL;
    PB_OWNED(git_odb) *objects = NULL;
    if (git_repository_odb(&objects, module->repository) < 0 || git_index_open(&index, path) < 0 ||
        git_tree_walk((const git_tree *)module->root, GIT_TREEWALK_PRE, add_to_index,
                      &(indexer){module->source, dir, objects, index}) < 0 ||
        git_index_write(index) < 0)
        return pb_git_failure("the index");
    return 0;
}

/* Upstream may have moved or dropped the tag since, so an annotated one is made anew. */
static int write_tag(const char *git_dir, git_odb *objects, const char *name, const char *pinned)
{
    PB_AUTO_FREE char *ref = pb_format("refs/tags/%s", name);
    PB_AUTO(pb_strings) words = pb_split(pinned, " ");
    git_oid id;
    int is_valid = 0;
    git_reference_name_is_valid(&is_valid, ref);
    if (!is_valid || !words.count || git_oid_fromstr(&id, words.items[0]) < 0)
        return pb_fail("the lock file's tag \"%s\" is damaged", name);
    PB_AUTO_FREE char *tag =
        pb_format(PB_GIT_TAG_FORMAT, words.items[0], name, words.items[1] ?: "", name);
    if (words.count > 1 && git_odb_write(&id, objects, tag, strlen(tag), GIT_OBJECT_TAG) < 0)
        return pb_git_failure(ref);
    PB_AUTO_FREE char *line = pb_format("%s\n", git_oid_tostr_s(&id));
    return pb_file_put(git_dir, ref, line);
}

static int write_refs(const char *git_dir, const pb_commit *commit, const json_t *history)
{
    PB_AUTO_FREE char *head = pb_format("%s\n", commit->hex);
    PB_AUTO_FREE char *path = pb_path_join(git_dir, "objects");
    PB_TRY(pb_file_put(git_dir, "HEAD", head));
    PB_OWNED(git_odb) *objects = NULL;
    if (git_odb_open(&objects, path) < 0)
        return pb_git_failure(path);
    const char *key;
    json_t *value;
    json_object_foreach (json_object_get(history, "tags"), key, value)
        PB_TRY(write_tag(git_dir, objects, key, json_string_value(value) ?: ""));
    PB_AUTO(pb_strings) ends = {0};
    json_object_foreach (json_object_get(history, "shallow"), key, value)
        pb_strings_addf(&ends, "%s\n", key);
    pb_strings_sort(&ends);
    PB_AUTO_FREE char *shallow = pb_strings_join(&ends, "");
    return ends.count ? pb_file_put(git_dir, "shallow", shallow) : 0;
}

int pb_git_directory_write(const pb_git_module *module, const json_t *history,
                           const pb_strings *commits, const char *dir)
{
    PB_AUTO_FREE char *git_dir = pb_path_join(dir, ".git");
    if (mkdir(git_dir, 0755) < 0)
        return pb_fail_errno("cannot make the checkout's .git");
    for (const char *const *name = PB_ARGV("objects/pack", "refs/heads", "refs/tags"); *name;
         name++) {
        PB_AUTO_FREE char *folder = pb_path_join(git_dir, *name);
        PB_TRY(pb_make_directories(folder));
    }
    PB_TRY(pb_file_put(git_dir, "config", config));
    PB_TRY(pb_git_pack(module->repository, commits, !module->source->only_for_version, git_dir));
    PB_TRY(write_refs(git_dir, module->commit, history));
    return write_index(module, dir);
}
