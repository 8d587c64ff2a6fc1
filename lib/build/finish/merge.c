#include "build/finish/merge.h"

#include "build/packages/packages.h"
#include "recipe/order.h"
#include "sandbox/stack.h"

typedef struct {
    const pb_component *component; /* NULL for the top-level packages */
    bool is_packages;              /* its packages, which lie below every component */
    bool is_pip;
} author;

/* One component's or package step's copy of a path. */
typedef struct {
    author by;
    char *host_path;
    struct stat status;
    pb_digest content; /* once it is needed */
} copy;

typedef PB_LIST(copy) copies;

static void copies_release(copies *list)
{
    PB_EACH (one, *list)
        free(one->host_path);
    free(list->items);
}

static int read_content(copy *one)
{
    if (*one->content.text)
        return 0;
    if (S_ISREG(one->status.st_mode))
        return pb_digest_of_file(one->host_path, &one->content);
    PB_AUTO_FREE char *target =
        S_ISLNK(one->status.st_mode)
            ? pb_entry_target(&(pb_entry){AT_FDCWD, one->host_path, one->host_path})
            : NULL;
    one->content = pb_digest_of_text(target ?: "");
    return 0;
}

static int compare(copy *first, copy *second, const char *path)
{
    bool same_kind = first->status.st_mode == second->status.st_mode ||
                     (pb_is_whiteout(&first->status) && pb_is_whiteout(&second->status));
    bool same_owner =
        pb_is_whiteout(&first->status) || (first->status.st_uid == second->status.st_uid &&
                                           first->status.st_gid == second->status.st_gid);
    if (same_kind && same_owner) {
        PB_TRY(read_content(first));
        PB_TRY(read_content(second));
        if (pb_digest_equal(&first->content, &second->content))
            return 0;
    }
    const char *b = second->by.component->name.text;
    if (first->by.is_pip && !second->by.component->sees_pip)
        return pb_fail("%s %s /%s, which comes with a pip package", b,
                       pb_is_whiteout(&second->status) ? "deletes" : "overwrites", path),
               pb_hint("%s builds without those; leave out its `python: false`", b);
    const char *a = first->by.component->name.text;
    if (first->by.is_packages)
        return pb_fail("%s %s /%s, which comes with the packages of %s", b,
                       pb_is_whiteout(&second->status) ? "deletes" : "overwrites", path, a),
               pb_hint("%s builds without them; list them under the top-level packages", b);
    if (pb_is_whiteout(&first->status) || pb_is_whiteout(&second->status))
        (void)pb_fail("%s deletes /%s, and %s writes it", pb_is_whiteout(&first->status) ? a : b,
                      path, pb_is_whiteout(&first->status) ? b : a);
    else
        (void)pb_fail("%s and %s both write /%s, with different %s", a, b, path,
                      !same_kind   ? "types or modes"
                      : same_owner ? "content"
                                   : "owners");
    return pb_hint(
        "if %s is meant to win, give it `after: [%s]`; if it builds on %s, `needs: [%s]`", b, a, a,
        a);
}

static int check_path(copies *all, const char *path);

static int check_children(const copies *folders, const char *path)
{
    PB_AUTO(pb_strings) names = {0};
    PB_EACH (folder, *folders) {
        PB_AUTO_CLOSE int fd = pb_file_open(folder->host_path, O_RDONLY | O_DIRECTORY);
        PB_TRY(fd);
        PB_TRY(pb_directory_list(fd, folder->host_path, &names));
    }
    /* The list is sorted, so a name that is in several folders repeats. Its second occurrence is
     * used. */
    for (size_t i = 1; i < names.count; i++) {
        if (!pb_equal(names.items[i], names.items[i - 1]) ||
            (i > 1 && pb_equal(names.items[i], names.items[i - 2])))
            continue;
        PB_AUTO(copies) children = {0};
        PB_EACH (folder, *folders) {
            copy child = {folder->by, pb_path_join(folder->host_path, names.items[i])};
            if (lstat(child.host_path, &child.status) < 0) {
                free(child.host_path);
                continue;
            }
            pb_stack_read_owner(child.host_path, &child.status);
            PB_PUSH(children, child);
        }
        PB_AUTO_FREE char *child_path = pb_path_join(path, names.items[i]);
        PB_TRY(check_path(&children, child_path));
    }
    return 0;
}

static bool are_ordered(author first, author second)
{
    if (!first.is_packages)
        return second.component->follows[first.component->index];
    if (second.is_packages || (first.is_pip && !second.component->sees_pip))
        return second.is_packages;
    bool seen = !first.component || second.component == first.component;
    PB_EACH (need, second.component->needs)
        seen |= *need == first.component;
    return seen;
}

static int check_path(copies *all, const char *path)
{
    PB_AUTO(copies) folders = {0};
    PB_EACH (second, *all) {
        for (copy *first = all->items; first < second; first++)
            if (!are_ordered(first->by, second->by))
                PB_TRY(compare(first, second, path));
        if (S_ISDIR(second->status.st_mode))
            PB_PUSH(folders, (copy){second->by, pb_copy(second->host_path)});
    }
    return folders.count > 1 ? check_children(&folders, path) : 0;
}

int pb_merge_check(const pb_build *build)
{
    PB_AUTO(copies) roots = {0};
    PB_EACH (step, build->shipped) {
        const pb_package_step *packages = pb_package_step_of(*step);
        if (!packages)
            continue;
        bool is_pip = packages->manager == &pb_pip;
        pb_component *owner = NULL;
        if (packages->set != &build->recipe->packages &&
            packages->set != &build->recipe->build_packages)
            PB_TRY(pb_component_find(build->recipe, packages->files.owner, &owner));
        else if (!is_pip || pb_recipe_all_see_pip(build->recipe))
            continue;
        PB_EACH (tree, (*step)->trees)
            PB_PUSH(roots, (copy){{owner, true, is_pip}, pb_copy(*tree)});
    }
    PB_EACH (component, build->recipe->shipped)
        PB_EACH (tree, build->components.items[(*component)->index]->trees)
            PB_PUSH(roots, (copy){{*component}, pb_copy(*tree)});
    return check_children(&roots, "");
}
