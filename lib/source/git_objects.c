/* Walks and packs history. libgit2's own walker cannot stop at a shallow clone's boundary. */
#include "source/git_internal.h"

PB_DEFINE_CLEANUP(git_packbuilder, git_packbuilder_free)

/* Returns false if the set has it already. */
static bool add_once(json_t *set, const git_oid *id)
{
    const char *hex = git_oid_tostr_s(id);
    return !json_object_get(set, hex) && json_object_set_new(set, hex, json_true()) == 0;
}

int pb_git_ancestors(git_repository *repository, const char *start, const json_t *ends,
                     pb_strings *commits)
{
    PB_AUTO_JSON json_t *seen = json_object();
    pb_strings_add(commits, start);
    for (size_t i = 0; i < commits->count; i++) {
        PB_OWNED(git_object) *commit = NULL;
        git_oid id;
        if (git_oid_fromstr(&id, commits->items[i]) < 0 ||
            git_object_lookup(&commit, repository, &id, GIT_OBJECT_COMMIT) < 0)
            return pb_fail("its history lacks commit %s", commits->items[i]);
        if (json_object_get(ends, commits->items[i]))
            continue;
        for (unsigned n = 0; n < git_commit_parentcount((git_commit *)commit); n++) {
            const git_oid *parent = git_commit_parent_id((git_commit *)commit, n);
            if (add_once(seen, parent))
                pb_strings_add(commits, git_oid_tostr_s(parent));
        }
    }
    return 0;
}

/* These return libgit2's codes. */
static int pack_tree(git_packbuilder *pack, git_repository *repository, const git_oid *id,
                     const char *name, json_t *seen)
{
    PB_OWNED(git_object) *tree = NULL;
    if (!add_once(seen, id))
        return 0;
    PB_TRY(git_object_lookup(&tree, repository, id, GIT_OBJECT_TREE));
    PB_TRY(git_packbuilder_insert(pack, id, name));
    for (size_t i = 0; i < git_tree_entrycount((git_tree *)tree); i++) {
        const git_tree_entry *entry = git_tree_entry_byindex((git_tree *)tree, i);
        const git_oid *child = git_tree_entry_id(entry);
        if (git_tree_entry_type(entry) == GIT_OBJECT_TREE)
            PB_TRY(pack_tree(pack, repository, child, git_tree_entry_name(entry), seen));
        else if (git_tree_entry_type(entry) == GIT_OBJECT_BLOB)
            PB_TRY(git_packbuilder_insert(pack, child, git_tree_entry_name(entry)));
    }
    return 0;
}

static int pack_commit(git_packbuilder *pack, git_repository *repository, const char *hex,
                       json_t *seen_trees)
{
    PB_OWNED(git_object) *commit = NULL;
    git_oid id;
    PB_TRY(git_oid_fromstr(&id, hex));
    PB_TRY(git_packbuilder_insert(pack, &id, NULL));
    if (!seen_trees)
        return 0;
    PB_TRY(git_object_lookup(&commit, repository, &id, GIT_OBJECT_COMMIT));
    return pack_tree(pack, repository, git_commit_tree_id((git_commit *)commit), NULL, seen_trees);
}

int pb_git_pack(git_repository *repository, const pb_strings *commits, bool with_old_files,
                const char *git_dir)
{
    PB_AUTO_JSON json_t *seen = json_object();
    PB_OWNED(git_packbuilder) *pack = NULL;
    PB_AUTO_FREE char *dir = pb_format("%s/objects/pack", git_dir);
    int result = git_packbuilder_new(&pack, repository);
    /* More threads would choose other deltas from run to run. */
    if (result == 0)
        git_packbuilder_set_threads(pack, 1);
    for (size_t i = 0; result == 0 && i < commits->count; i++)
        result =
            pack_commit(pack, repository, commits->items[i], !i || with_old_files ? seen : NULL);
    if (result < 0 || git_packbuilder_write(pack, dir, 0644, NULL, NULL) < 0)
        return pb_git_failure(git_repository_path(repository));
    return 0;
}
