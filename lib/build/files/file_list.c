#include "build/files/file_list.h"

#include "sandbox/stack.h"

char *pb_file_destination(const pb_file_entry *file, const pb_entry *entry, bool into_folder)
{
    PB_AUTO_FREE char *to = pb_path_inside(file->to.text);
    if (*entry->path)
        return pb_path_join(to, entry->path);
    into_folder |= pb_ends_with(file->to.text, "/");
    return into_folder ? pb_path_join(to, pb_path_name(file->from.text)) : PB_STEAL(to);
}

typedef struct {
    pb_file_list *result;
    const pb_strings *stack;
    bool adds_parents;
    const pb_file_entry *file;
    size_t number; /* of that entry */
    char *real_from;
    char *last_folder, *last_resolved; /* most entries share their folder with the next */
    bool is_new_folder;                /* the image lacks it */
} listing;

static void listing_release(listing *list)
{
    free(list->real_from);
    free(list->last_folder);
    free(list->last_resolved);
}

/* A folder that the image has keeps its mode and owner. Takes ownership of both strings. */
static void add_item(listing *list, char *path, char *host_path, struct stat status)
{
    struct stat old;
    PB_AUTO_FREE char *old_path =
        S_ISDIR(status.st_mode) ? pb_stack_find(list->stack, path, NULL) : NULL;
    if (old_path && lstat(old_path, &old) == 0 && S_ISDIR(old.st_mode)) {
        pb_stack_read_owner(old_path, &old);
        status = old;
    }
    /* A parent never overrides an entry. */
    size_t order = host_path ? list->result->files.count + 1 : 0;
    PB_PUSH(list->result->files, (pb_listed_file){path, host_path, status, order});
}

static int enter_folder(listing *list, const char *folder)
{
    if (pb_equal(folder, list->last_folder))
        return 0;
    free(list->last_folder);
    free(list->last_resolved);
    list->last_folder = pb_copy(folder);
    PB_AUTO_FREE char *found = pb_stack_find(list->stack, folder, &list->last_resolved);
    list->is_new_folder = !found && *list->last_resolved;
    for (const char *end = list->last_resolved; list->adds_parents && *end;) {
        end = strchrnul(end + 1, '/');
        PB_AUTO_FREE char *parent = pb_copy_n(list->last_resolved, end - list->last_resolved);
        PB_AUTO_FREE char *old = pb_stack_find(list->stack, parent, NULL);
        if (old && !pb_is_directory(old))
            return pb_fail_at(list->file->to.at,
                              "/%s is a file in the image, so nothing can go into it", parent);
        add_item(list, PB_STEAL(parent), NULL, (struct stat){.st_mode = S_IFDIR | 0755});
    }
    return 0;
}

/* A file in a layer would delete a folder of that name, with everything in it. */
static int refuse_to_replace_folder(const listing *list, const char *path)
{
    PB_AUTO_FREE char *resolved = NULL;
    PB_AUTO_FREE char *old =
        list->is_new_folder ? NULL : pb_stack_find(list->stack, path, &resolved);
    if (!old || !pb_equal(resolved, path) || !pb_is_directory(old) || pb_directory_is_empty(old))
        return 0;
    return pb_fail_at(
        list->file->to.at,
        "/%s is a folder in the image, and a file or symlink would replace it; exclude "
        "that, or have a component remove the folder",
        path);
}

static int list_entry(const pb_entry *entry, void *context)
{
    listing *list = context;
    const pb_file_entry *file = list->file;
    struct stat status = entry->status;
    PB_AUTO_FREE char *named =
        *entry->path ? NULL : pb_stack_find(list->stack, file->to.text, NULL);
    PB_AUTO_FREE char *path = pb_file_destination(
        file, entry, named && !S_ISDIR(status.st_mode) && pb_is_directory(named));
    PB_AUTO_FREE char *folder = S_ISDIR(status.st_mode) ? pb_copy(path) : pb_path_parent(path);
    PB_TRY(enter_folder(list, folder));
    status.st_uid = file->owner.uid;
    status.st_gid = file->owner.gid;
    /* The key covers only hard links within one entry, so each entry gets its own device number. */
    status.st_dev ^= (dev_t)list->number << 48;
    if (S_ISREG(status.st_mode) && file->mode >= 0)
        status.st_mode = S_IFREG | file->mode;
    list->result->bytes += S_ISREG(status.st_mode) ? status.st_size : 0;
    char *resolved =
        pb_path_join(list->last_resolved, S_ISDIR(status.st_mode) ? "" : pb_path_name(path));
    add_item(list, resolved, pb_path_join(list->real_from, entry->path), status);
    return S_ISDIR(status.st_mode) ? 0 : refuse_to_replace_folder(list, resolved);
}

static int list_file_entry(const pb_build *build, const pb_file_entry *file, listing *list)
{
    list->file = file;
    list->number++;
    free(list->real_from);
    if (!(list->real_from = realpath(file->from.text, NULL)))
        return pb_fail_errno("cannot read %s", file->from.text);
    if (pb_is_directory(list->real_from)) {
        PB_AUTO_FREE char *to = pb_path_inside(file->to.text);
        PB_TRY(enter_folder(list, to));
        add_item(list, pb_copy(list->last_resolved), pb_copy(list->real_from),
                 (struct stat){.st_mode = S_IFDIR | 0755,
                               .st_uid = file->owner.uid,
                               .st_gid = file->owner.gid});
    }
    PB_AUTO(pb_local) local = pb_build_local(build, file->from.text, &file->exclude);
    return pb_local_walk(&local, list_entry, list);
}

/* Each folder comes right before its contents, and the entry that wins a path comes last. */
static int compare_items(const void *left, const void *right)
{
    const pb_listed_file *a = left, *b = right;
    const unsigned char *p = (unsigned char *)a->path, *q = (unsigned char *)b->path;
    for (; *p && *p == *q; p++, q++)
        continue;
    if (*p != *q)
        return (*p == '/' ? 1 : *p * 2) - (*q == '/' ? 1 : *q * 2);
    return (a->order > b->order) - (a->order < b->order);
}

int pb_file_list_make(pb_file_list *list, const pb_build *build, const pb_file_entries *entries,
                      const pb_strings *stack)
{
    PB_AUTO(listing) state = {list, stack ?: &(pb_strings){0}, stack != NULL};
    PB_EACH (file, *entries)
        PB_TRY(list_file_entry(build, file, &state));
    if (list->files.count)
        qsort(list->files.items, list->files.count, sizeof *list->files.items, compare_items);
    return 0;
}

void pb_file_list_release(pb_file_list *list)
{
    PB_EACH (one, list->files) {
        free(one->path);
        free(one->host_path);
    }
    free(list->files.items);
    *list = (pb_file_list){0};
}

bool pb_file_lists_agree(const pb_file_list *a, const pb_file_list *b)
{
    bool agree = a->files.count == b->files.count;
    for (size_t i = 0; agree && i < a->files.count; i++) {
        const pb_listed_file *one = &a->files.items[i], *other = &b->files.items[i];
        agree = pb_equal(one->path, other->path) &&
                pb_equal(one->host_path ?: "", other->host_path ?: "") &&
                one->status.st_mode == other->status.st_mode &&
                one->status.st_uid == other->status.st_uid &&
                one->status.st_gid == other->status.st_gid;
    }
    return agree;
}

int pb_file_list_write(const pb_file_list *list, pb_layer_writer *writer, const _Atomic bool *stop)
{
    PB_EACH (one, list->files) {
        if (*stop)
            break;
        const pb_listed_file *next =
            one + 1 < list->files.items + list->files.count ? one + 1 : NULL;
        bool replaced = next && pb_equal(one->path, next->path);
        bool is_folder = S_ISDIR(one->status.st_mode);
        if (replaced ? is_folder != S_ISDIR(next->status.st_mode)
                     : next && !is_folder && pb_path_within(next->path, one->path))
            return pb_fail_usage("files makes /%s both a file and a folder; change one \"to\"",
                                 one->path);
        if (!replaced && *one->path)
            PB_TRY(pb_layer_writer_add(
                writer, &(pb_entry){AT_FDCWD, one->host_path, one->path, one->status}));
    }
    return 0;
}
