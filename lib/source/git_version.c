/* Tells from a project's build files whether it asks git for its version. */
#include "source/git_internal.h"

#include "core/path.h"

#include <ctype.h>

static const char *tool_named_in(const git_blob *blob)
{
    /* hatch-vcs and flit-scm are made of setuptools-scm. */
    static const char *const signs[][2] = {
        {"setuptools-scm", PB_SETUPTOOLS_SCM},
        {"use-scm-version", PB_SETUPTOOLS_SCM},
        {"hatch-vcs", PB_SETUPTOOLS_SCM},
        {"flit-scm", PB_SETUPTOOLS_SCM},
        {"versioneer", "versioneer"},
        {"versioningit", "versioningit"},
        {"setuptools-git-versioning", "setuptools-git-versioning"},
        {"dynamic-versioning", "dunamai"},
        {"dunamai", "dunamai"},
        {"source = \"scm\"", "pdm-backend"},
        {"pbr=true", "pbr"},
    };
    PB_AUTO_FREE char *text = pb_copy_n(git_blob_rawcontent(blob), git_blob_rawsize(blob));
    for (char *c = text; *c; c++)
        *c = (char)(*c == '_' ? '-' : tolower((unsigned char)*c));
    PB_AUTO(pb_strings) lines = pb_split(text, "\n");
    for (size_t i = 0; i < PB_COUNT(signs); i++)
        PB_EACH (line, lines)
            if (memmem(*line, strcspn(*line, "#"), signs[i][0], strlen(signs[i][0])))
                return signs[i][1];
    return NULL;
}

static const char *tool_in_folder(const git_object *root, const char *folder)
{
    const char *tool = NULL;
    for (const char *const *name = PB_ARGV("pyproject.toml", "setup.py", "setup.cfg");
         *name && !tool; name++) {
        PB_AUTO_FREE char *path = pb_path_join(folder, *name);
        PB_OWNED(git_object) *file = NULL;
        if (git_object_lookup_bypath(&file, root, path, GIT_OBJECT_BLOB) == 0)
            tool = tool_named_in((git_blob *)file);
    }
    return tool;
}

int pb_git_find_version_tool(pb_git_source *source, const pb_commit *commit, const char *subdir,
                             const char **tool)
{
    PB_OWNED(git_repository) *repository = NULL;
    PB_OWNED(git_object) *root = NULL;
    PB_TRY(pb_git_mirror_with(source, commit, &repository));
    PB_AUTO_FREE char *name = pb_format("%s^{tree}", commit->hex);
    if (git_revparse_single(&root, repository, name) < 0)
        return pb_git_failure(source->url);
    *tool = tool_in_folder(root, subdir) ?: tool_in_folder(root, "");
    for (size_t i = 0; !*tool && i < git_tree_entrycount((git_tree *)root); i++)
        *tool =
            tool_in_folder(root, git_tree_entry_name(git_tree_entry_byindex((git_tree *)root, i)));
    return 0;
}
