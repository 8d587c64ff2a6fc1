/* Which file of the tree a name in a patch means. */
#include "source/patch_internal.h"

#include "core/file.h"

enum { DEEPEST_STRIP = 12 };

char *pb_file_diff_path(const pb_file_diff *file, const char *name, int strip)
{
    for (strip -= file->renames || file->copies; name && strip > 0; strip--)
        if ((name = strchr(name, '/')))
            name += strspn(name, "/");
    PB_AUTO_FREE char *inside = !name || *name == '/' ? NULL : pb_path_inside(name);
    return inside && *inside ? PB_STEAL(inside) : NULL;
}

typedef struct {
    size_t files, folders;
} matches;

static void count_match(const char *tree, const char *path, bool must_exist, matches *found)
{
    PB_AUTO_FREE char *place = path ? pb_path_join(tree, path) : NULL;
    PB_AUTO_FREE char *folder = place ? pb_path_parent(place) : NULL;
    struct stat status;
    found->files += place && must_exist && lstat(place, &status) == 0;
    found->folders += folder && pb_is_directory(folder);
}

/* A file that the patch itself makes says nothing about the level. */
static matches match_level(const pb_diff *diff, const char *tree, int strip)
{
    matches found = {0};
    PB_AUTO(pb_strings) made = {0};
    PB_EACH (file, diff->files) {
        PB_AUTO_FREE char *old = pb_file_diff_path(file, file->old_name, strip);
        PB_AUTO_FREE char *new = pb_file_diff_path(file, file->new_name, strip);
        bool makes = file->creates || file->renames || file->copies;
        count_match(tree, old, old && !file->creates && !pb_strings_has(&made, old), &found);
        count_match(tree, new, new && !makes && !pb_strings_has(&made, new), &found);
        if (new &&makes)
            pb_strings_add(&made, new);
    }
    return found;
}

static bool has_prefix(const char *name)
{
    return !name || pb_after(name, "a/") || pb_after(name, "b/");
}

/* The level at which most names are files of the tree. For a patch that only creates files, a/
 * and b/ decide, else the first level whose folders exist. */
int pb_diff_find_strip(const pb_diff *diff, const char *tree)
{
    int best = -1, first_with_folders = -1;
    size_t most_found = 0;
    bool git_style = true;
    PB_EACH (file, diff->files)
        git_style &= file->has_prefixes || file->renames || file->copies ||
                     (has_prefix(file->old_name) && has_prefix(file->new_name));
    for (int strip = git_style; strip <= DEEPEST_STRIP; strip++) {
        matches found = match_level(diff, tree, strip);
        if (found.files > most_found) {
            most_found = found.files;
            best = strip;
        }
        if (found.folders && first_with_folders < 0)
            first_with_folders = strip;
    }
    return best >= 0 ? best : git_style ? 1 : PB_MAX(first_with_folders, 0);
}
