/* Changes a tree one commit at a time. A commit's renames and copies read the files as they were
 * before it, so its results wait in memory. Then the old files go, and the new ones are written. */
#include "source/patch_internal.h"

#include "core/tree.h"

typedef struct {
    char *path;
    mode_t mode; /* 0 if there is no such file */
    pb_buffer content;
    bool replaces; /* what the tree has at this path is to go */
} version;

static void version_release(version *file)
{
    free(file->path);
    pb_buffer_release(&file->content);
}

typedef struct {
    const char *tree; /* without symlinks */
    int strip;
    pb_buffer *log;
    PB_LIST(version) pending;
    bool has_changed;
} patcher;

static void patcher_release(patcher *self)
{
    PB_EACH (file, self->pending)
        version_release(file);
    free(PB_STEAL(self->pending.items));
    self->pending.count = 0;
}

/* The path on the host, or NULL if a symlink on its way leads out of the tree. */
static char *place_of(const patcher *self, const char *path)
{
    PB_AUTO_FREE char *place = pb_path_join(self->tree, path);
    PB_AUTO_FREE char *folder = pb_copy(place);
    struct stat status;
    do
        *strrchr(folder, '/') = '\0';
    while (lstat(folder, &status) < 0 && strlen(folder) > strlen(self->tree));
    PB_AUTO_FREE char *real = realpath(folder, NULL);
    if (real && pb_path_within(real, self->tree))
        return PB_STEAL(place);
    return (void)pb_fail("%s lies behind a symlink that leads out of the source", path), NULL;
}

static version *find_pending(const patcher *self, const char *path)
{
    PB_EACH (file, self->pending)
        if (pb_equal(file->path, path))
            return file;
    return NULL;
}

static int read_stored(const patcher *self, const char *path, version *file)
{
    PB_AUTO_FREE char *place = place_of(self, path);
    pb_entry entry = {AT_FDCWD, place, path};
    if (!place)
        return -1;
    if (lstat(place, &entry.status) < 0 || S_ISDIR(entry.status.st_mode))
        return 0;
    file->mode = entry.status.st_mode;
    if (!S_ISLNK(file->mode))
        return pb_file_read(place, PB_PATCHED_FILE_LIMIT, &file->content);
    PB_AUTO_FREE char *target = pb_entry_target(&entry);
    return target ? pb_buffer_printf(&file->content, "%s", target), 0 : -1;
}

static int read_version(const patcher *self, const char *path, bool before_commit, version *file)
{
    const version *pending = find_pending(self, path);
    if (!pending || before_commit)
        return read_stored(self, path, file);
    file->mode = pending->mode;
    pb_buffer_add(&file->content, pb_buffer_text(&pending->content), pending->content.size);
    return 0;
}

static bool exists(const patcher *self, const char *path)
{
    const version *pending = find_pending(self, path);
    PB_AUTO_FREE char *place = path ? pb_path_join(self->tree, path) : NULL;
    return pending ? pending->mode : place && lstat(place, &(struct stat){0}) == 0;
}

static version *stage(patcher *self, const char *path)
{
    if (!find_pending(self, path))
        PB_PUSH(self->pending, (version){pb_copy(path)});
    return find_pending(self, path);
}

/* Of two names such as x.c.orig and x.c, GNU patch takes the one that exists, or the shorter. */
static const char *choose_path(const patcher *self, const char *old, const char *new)
{
    if (!old || !new)
        return old ?: new;
    if (exists(self, old) != exists(self, new))
        return exists(self, old) ? old : new;
    long depth = 0;
    for (const char *c = old; *c; c++)
        depth += *c == '/';
    for (const char *c = new; *c; c++)
        depth -= *c == '/';
    long name = (long)strlen(pb_path_name(old)) - (long)strlen(pb_path_name(new));
    return (depth ?: name ?: (long)strlen(old) - (long)strlen(new)) > 0 ? new : old;
}

static int already_there(const char *path)
{
    return pb_fail("%s already exists", path),
           pb_hint(PB_CAUSE "the source has this file already; drop that part of the patch");
}

static int check_source(const pb_file_diff *diff, const char *path, const version *old)
{
    const pb_hunk *first = diff->hunks.items;
    bool may_be_absent = diff->creates || (first && !first->old_start && !diff->old_mode);
    if (!old->mode && !may_be_absent)
        return pb_fail("there is no file %s", path),
               pb_hint(PB_CAUSE "the file is not in this source: it has moved, or the patch was "
                                "made in another folder and needs `subdir` or `strip`");
    if (old->mode && (diff->old_mode || first) && S_ISLNK(old->mode) != S_ISLNK(diff->old_mode))
        return pb_fail("%s is %s symlink", path, S_ISLNK(old->mode) ? "a" : "no"),
               pb_hint(PB_CAUSE_MOVED_ON);
    return 0;
}

static int change_file(patcher *self, const pb_file_diff *diff, const char *from, const char *to)
{
    PB_AUTO(version) old = {0};
    PB_AUTO(version) new = {0};
    bool moves = diff->renames || diff->copies;
    /* git's new file may take the place of one that the same commit removes. */
    if (!diff->creates || !diff->is_git)
        PB_TRY(read_version(self, from, moves, &old));
    if (diff->creates ? old.content.size || (find_pending(self, to) && exists(self, to))
                      : moves && find_pending(self, to) && exists(self, to))
        return already_there(to);
    PB_TRY(check_source(diff, from, &old));
    pb_buffer_printf(self->log, "patching file %s\n", to);
    pb_span before = {pb_buffer_text(&old.content), old.content.size};
    if ((diff->binary.size || diff->omits_binary
             ? pb_binary_apply(diff, before, &new.content)
             : pb_hunks_apply(diff, before, &new.content, self->log)) < 0)
        return pb_context("%s", from);
    if (diff->deletes && new.content.size)
        return pb_fail("%s holds more than the patch removes", from), pb_hint(PB_CAUSE_MOVED_ON);
    new.mode = diff->deletes ? 0 : diff->new_mode ?: old.mode ?: S_IFREG | 0644;
    self->has_changed |= moves || new.mode != old.mode || new.content.size != before.size ||
                         memcmp(before.data, pb_buffer_text(&new.content), before.size) != 0;
    if (diff->renames)
        stage(self, from)->replaces = true;
    version *result = stage(self, to);
    result->replaces |= (old.mode && !moves) || diff->rewrites;
    result->mode = new.mode;
    pb_buffer_release(&result->content);
    result->content = new.content;
    new.content = (pb_buffer){0};
    return 0;
}

/* What a patch wrote into a .git would run on the host that reads it. */
static bool enters_repository(const char *path)
{
    PB_AUTO(pb_strings) parts = pb_split(path, "/");
    return pb_strings_has(&parts, ".git");
}

static int commit(patcher *self);

static int apply_file(patcher *self, const pb_file_diff *diff)
{
    PB_AUTO_FREE char *old = pb_file_diff_path(diff, diff->old_name, self->strip);
    PB_AUTO_FREE char *new = pb_file_diff_path(diff, diff->new_name, self->strip);
    bool moves = diff->renames || diff->copies;
    if (!moves && !diff->hunks.count && !diff->binary.size && !diff->new_mode && !diff->deletes)
        return 0;
    const char *from = moves ? old : choose_path(self, old, new), *to = moves ? new : from;
    if (!from || !to || enters_repository(from) || enters_repository(to))
        return pb_fail("%s names no file of the source", diff->new_name ?: diff->old_name ?: "it"),
               pb_hint(PB_CAUSE "the name leads out of the source, or `strip` is too high");
    if (diff->old_mode == PB_GITLINK || diff->new_mode == PB_GITLINK)
        return pb_fail("it changes which commit the submodule %s is at", to),
               pb_hint("take that part out, and add the commit as a git source with `to`");
    /* A file that is not in the tree yet comes from an earlier diff, which was joined to this. */
    PB_AUTO_FREE char *source = pb_path_join(self->tree, from);
    if (moves && lstat(source, &(struct stat){0}) < 0)
        PB_TRY(commit(self));
    return change_file(self, diff, from, to);
}

static int remove_old(const patcher *self, const version *file)
{
    PB_AUTO_FREE char *place = place_of(self, file->path);
    if (!place)
        return -1;
    if (unlink(place) < 0 && errno != ENOENT)
        return pb_fail_errno("cannot remove %s", file->path);
    for (char *cut; !file->mode && (cut = strrchr(place + strlen(self->tree) + 1, '/'));) {
        *cut = '\0';
        if (rmdir(place) < 0)
            break;
    }
    return 0;
}

static int write_new(const patcher *self, const version *file)
{
    PB_AUTO_FREE char *place = place_of(self, file->path);
    if (!place || pb_make_parent(place) < 0)
        return -1;
    rmdir(place);
    const char *content = pb_buffer_text(&file->content);
    PB_AUTO_CLOSE int fd = -1;
    if (S_ISLNK(file->mode) ? symlink(content, place) < 0
                            : (fd = open(place, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                         file->mode & 0100 ? 0755 : 0644)) < 0)
        return errno == EEXIST ? already_there(file->path)
                               : pb_fail_errno("cannot create %s", file->path);
    return fd < 0 ? 0 : pb_write_all(fd, content, file->content.size, file->path);
}

static int commit(patcher *self)
{
    PB_EACH (file, self->pending)
        if (file->replaces)
            PB_TRY(remove_old(self, file));
    PB_EACH (file, self->pending)
        if (file->mode)
            PB_TRY(write_new(self, file));
    patcher_release(self);
    return 0;
}

int pb_diff_apply(const pb_diff *diff, const char *tree, int strip, pb_buffer *log)
{
    PB_AUTO(patcher) self = {tree, strip, log};
    PB_EACH (file, diff->files) {
        if (file->starts_commit || !file->is_git)
            PB_TRY(commit(&self));
        PB_TRY(apply_file(&self, file));
    }
    PB_TRY(commit(&self));
    return self.has_changed;
}
