/* Makes a root's files match the table of mounts. */
#include "sandbox/chroot/root.h"

#include "core/json.h"
#include "sandbox/stack.h"

typedef struct {
    const pb_chroot_mounts *mounts;
    size_t prefix;       /* the length of the root's own path, with its slash */
    json_t *first_names; /* of each source file that has several */
    PB_LIST(struct {
        pb_fingerprint *placed;
        uint32_t *links;
        char *path;
        bool is_lower;
    })
    linked;
} sync_state;

/* What belongs at one name. A folder with no path is only there to lead to a mount. */
typedef struct {
    char *path;
    pb_strings folders;
    struct stat status;
    pb_fingerprint fingerprint;
    const pb_volume *content;
} source;

static void source_release(source *self)
{
    free(self->path);
    pb_strings_release(&self->folders);
}

static int take_mount(const pb_chroot_mount *mount, source *found)
{
    if ((found->content = mount->content))
        return 0;
    const char *top = mount->layers.items[mount->layers.count - 1];
    if (!(found->path = realpath(top, NULL)) ||
        !pb_fingerprint_read(found->path, &found->fingerprint, &found->status))
        return pb_fail_errno("cannot bring %s to /%s", top, mount->inside);
    if (S_ISDIR(found->status.st_mode))
        pb_strings_extend(&found->folders, (const char *const *)mount->layers.items);
    return 0;
}

static bool leads_to_mount(const sync_state *self, const char *inside)
{
    PB_EACH (mount, *self->mounts)
        if (pb_path_within(mount->inside, inside))
            return true;
    return false;
}

/* Returns 0 if nothing belongs there. */
static int find_source(const sync_state *self, const pb_strings *folders, const char *path,
                       bool near_mount, source *found)
{
    const char *inside = path + self->prefix;
    const pb_chroot_mount *mount = near_mount ? pb_chroot_mount_at(self->mounts, inside) : NULL;
    if (mount)
        return take_mount(mount, found) ?: 1;
    found->path = pb_stack_child(folders, pb_path_name(path), &found->status, &found->folders);
    if (found->path && !pb_fingerprint_read(found->path, &found->fingerprint, &found->status))
        free(PB_STEAL(found->path));
    if (S_ISDIR(found->status.st_mode) || !near_mount || !leads_to_mount(self, inside))
        return found->path != NULL;
    free(PB_STEAL(found->path));
    found->status = (struct stat){.st_mode = S_IFDIR | 0755};
    found->fingerprint = (pb_fingerprint){.inode = 1};
    return 1;
}

static int write_content(const pb_volume *volume, const char *path)
{
    PB_TRY(pb_file_write(path, pb_buffer_text(&volume->content), volume->content.size));
    struct timespec now = {.tv_nsec = UTIME_NOW};
    return pb_root_copy_metadata(NULL,
                                 &(struct stat){.st_mode = S_IFREG | volume->mode,
                                                .st_uid = volume->uid,
                                                .st_gid = volume->gid,
                                                .st_atim = now,
                                                .st_mtim = now},
                                 path);
}

static bool is_lower(const sync_state *self, const source *from, const char *path)
{
    const pb_chroot_mount *mount = pb_chroot_mount_around(self->mounts, path + self->prefix);
    return from->path && mount->layers.count > 1 &&
           !pb_path_within(from->path, mount->layers.items[mount->layers.count - 1]);
}

static int sync_file(sync_state *self, pb_root_node *node, const source *from, const char *path,
                     bool is_there)
{
    char key[48];
    snprintf(key, sizeof key, "%ju %ju", (uintmax_t)from->fingerprint.device,
             (uintmax_t)from->fingerprint.inode);
    bool has_links = S_ISREG(from->status.st_mode) && from->status.st_nlink > 1;
    const char *twin = has_links ? pb_json_text(self->first_names, key) : NULL;
    if (!is_there && from->content)
        PB_TRY(write_content(from->content, path));
    else if (!is_there && (!twin || link(twin, path) < 0))
        PB_TRY(pb_root_copy_entry(from->path, &from->status, path));
    if (has_links && !twin)
        json_object_set_new(self->first_names, key, json_string_nocheck(path));
    struct stat status;
    if (!is_there && !pb_fingerprint_read(path, &node->placed, &status))
        return pb_fail_errno("cannot stat %s", path);
    node->links = is_there ? node->links : status.st_nlink;
    /* Making or removing a link later changes the file's fingerprint, so it is taken again. */
    if (has_links || node->links > 1)
        PB_PUSH(self->linked,
                (__typeof__(*self->linked.items)){&node->placed, &node->links, pb_copy(path),
                                                  is_lower(self, from, path)});
    return 0;
}

static int sync_folder(sync_state *self, pb_root_node *node, const source *from, const char *path);

/* `node` is what was there, or empty. It is left empty if nothing belongs there. */
static int sync_entry(sync_state *self, pb_root_node *node, const pb_strings *folders,
                      const char *path, bool near_mount)
{
    PB_AUTO(source) from = {0};
    int exists = find_source(self, folders, path, near_mount, &from);
    PB_TRY(exists);
    bool is_folder = S_ISDIR(from.status.st_mode);
    bool is_there = exists && node->name && node->is_folder == is_folder && !from.content &&
                    (is_folder || pb_fingerprint_equal(&node->source, &from.fingerprint));
    if (node->name && !is_there) {
        pb_root_node_release(node);
        PB_TRY(pb_tree_remove(path));
    }
    if (!exists)
        return 0;
    if (!is_there)
        *node = (pb_root_node){pb_copy(pb_path_name(path)), .is_folder = is_folder};
    if (!is_there && is_folder && mkdir(path, 0700) < 0)
        return pb_fail_errno("cannot make %s", path);
    if (is_folder)
        return sync_folder(self, node, &from, path);
    node->source = from.fingerprint;
    return sync_file(self, node, &from, path, is_there);
}

/* Returns whether a mount lies below this folder. */
static bool add_mount_names(const sync_state *self, const char *path, pb_strings *names)
{
    const char *inside = strlen(path) < self->prefix ? "" : path + self->prefix;
    bool any = false;
    PB_EACH (mount, *self->mounts) {
        const char *rest = pb_after(mount->inside, inside);
        if (!rest || !*rest || (*inside && *rest++ != '/'))
            continue;
        pb_strings_take(names, pb_copy_n(rest, strcspn(rest, "/")));
        any = true;
    }
    return any;
}

static int sync_children(sync_state *self, pb_root_node *node, const pb_strings *folders,
                         const char *path)
{
    PB_AUTO(pb_strings) names = {0};
    PB_EACH (folder, *folders) {
        PB_AUTO_CLOSE int fd = pb_file_open(*folder, O_RDONLY | O_DIRECTORY);
        PB_TRY(fd);
        PB_TRY(pb_directory_list(fd, *folder, &names));
    }
    bool near_mount = add_mount_names(self, path, &names);
    PB_EACH (child, node->children)
        pb_strings_add(&names, child->name);
    pb_strings_sort(&names);
    PB_AUTO(pb_root_node) old = {.children = node->children};
    /* The list does not grow from here on, so that the linked files' nodes stay where they are. */
    node->children.items = pb_alloc((names.count + 1) * sizeof *node);
    node->children.count = 0;
    size_t next_old = 0;
    PB_EACH (name, names) {
        if (name != names.items && pb_equal(*name, name[-1]))
            continue;
        pb_root_node *child = &node->children.items[node->children.count++];
        if (next_old < old.children.count && pb_equal(old.children.items[next_old].name, *name)) {
            *child = old.children.items[next_old];
            old.children.items[next_old++] = (pb_root_node){0};
        }
        PB_AUTO_FREE char *child_path = pb_path_join(path, *name);
        PB_TRY(sync_entry(self, child, folders, child_path, near_mount));
        node->children.count -= !child->name;
    }
    return 0;
}

static int sync_folder(sync_state *self, pb_root_node *node, const source *from, const char *path)
{
    PB_TRY(sync_children(self, node, &from->folders, path));
    pb_fingerprint now;
    struct stat status;
    if (pb_fingerprint_read(path, &now, &status) && pb_fingerprint_equal(&now, &node->placed) &&
        pb_fingerprint_equal(&node->source, &from->fingerprint))
        return 0;
    PB_TRY(pb_root_copy_metadata(from->path, &from->status, path));
    node->source = from->fingerprint;
    return pb_fingerprint_read(path, &node->placed, &status)
               ? 0
               : pb_fail_errno("cannot stat %s", path);
}

/* A change in the same clock tick in which a file was placed would not change its fingerprint. */
static int await_next_tick(const char *root)
{
    PB_AUTO_FREE char *probe = pb_format("%s.clock", root);
    PB_TRY(pb_file_write(probe, "", 0));
    pb_fingerprint first, now;
    struct stat status;
    bool works = pb_fingerprint_read(probe, &first, &status);
    for (now = first; works && now.ctime == first.ctime;
         usleep(now.ctime == first.ctime ? 1000 : 0))
        works =
            utimensat(AT_FDCWD, probe, NULL, 0) == 0 && pb_fingerprint_read(probe, &now, &status);
    return works ? pb_tree_remove(probe)
                 : pb_fail_errno("cannot read the clock of the file system at %s", probe);
}

/* Removing a link changes the ctime, so only the inode and birth time identify the file. */
static int compare_files(const void *first, const void *second)
{
    const pb_fingerprint *a = first, *b = second;
    return a->inode != b->inode ? (a->inode < b->inode ? -1 : 1)
                                : (a->birth > b->birth) - (a->birth < b->birth);
}

bool pb_root_is_lower_link(const pb_root *root, const pb_fingerprint *file)
{
    return root->lower_links.count && bsearch(file, root->lower_links.items,
                                              root->lower_links.count, sizeof *file, compare_files);
}

int pb_root_sync(pb_root *root, const pb_chroot_mounts *mounts)
{
    PB_AUTO_JSON json_t *first_names = json_object();
    sync_state self = {mounts, strlen(root->folder.path) + 1, first_names};
    PB_AUTO(source) from = {0};
    int result = take_mount(mounts->items, &from)
                     ?: sync_folder(&self, &root->top, &from, root->folder.path);
    root->lower_links.count = 0;
    PB_EACH (file, self.linked) {
        struct stat status;
        if (result == 0 && pb_fingerprint_read(file->path, file->placed, &status))
            *file->links = status.st_nlink;
        if (result == 0 && file->is_lower)
            PB_PUSH(root->lower_links, *file->placed);
        free(file->path);
    }
    if (root->lower_links.count)
        qsort(root->lower_links.items, root->lower_links.count, sizeof(pb_fingerprint),
              compare_files);
    free(self.linked.items);
    return result ?: await_next_tick(root->folder.path);
}
