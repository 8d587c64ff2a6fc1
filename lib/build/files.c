#include "build/files.h"

#include "build/file_places.h"
#include "build/normal_form.h"
#include "build/shared_libraries.h"
#include "core/progress.h"
#include "oci/layer_writer.h"
#include "sandbox/stack.h"

#include <fnmatch.h>

typedef struct {
    pb_files public;
    const pb_file_entries *entries;
    pb_digest *digests; /* by entry */
    bool looks_at_base;
} files_step;

/* The path in the image, without the leading slash, before any symlink is followed. */
static char *destination(const pb_file_entry *file, const pb_entry *entry, bool into_folder)
{
    PB_AUTO_FREE char *to = pb_path_inside(file->to.text);
    if (*entry->path)
        return pb_path_join(to, entry->path);
    into_folder |= pb_ends_with(file->to.text, "/");
    return into_folder ? pb_path_join(to, pb_path_name(file->from.text)) : PB_STEAL(to);
}

typedef struct {
    files_step *self;
    const pb_file_entry *file;
    pb_place_risk risk;
} survey;

static int survey_entry(const pb_entry *entry, void *context)
{
    survey *state = context;
    files_step *self = state->self;
    PB_AUTO_FREE char *path = destination(state->file, entry, false);
    const char *name = pb_path_name(path);
    if (!self->looks_at_base && state->risk != PB_PLACE_SPECIAL) {
        pb_place_risk risk = pb_file_place_risk(path, S_ISDIR(entry->status.st_mode));
        state->risk = PB_MAX(state->risk, risk);
    }
    self->public.has_libraries |=
        fnmatch("lib*.so*", name, 0) == 0 || pb_after(path, "etc/ld.so.conf");
    if (pb_shadows_host_driver(path))
        pb_warn_of_driver("files", path);
    self->public.has_python_metadata |= pb_is_python_metadata(name);
    return 0;
}

static int describe(pb_step *step)
{
    files_step *self = step->detail;
    const pb_build *build = step->build;
    PB_EACH (file, *self->entries) {
        size_t index = file - self->entries->items;
        PB_AUTO(pb_local) local = pb_build_local(build, file->from.text, &file->exclude);
        PB_TRY(pb_local_digest(&local, build->store.memos, &self->digests[index]));
        PB_AUTO_FREE char *name = pb_format("entry %zu (%s)", index + 1, file->to.text);
        pb_step_input(step, name, "%s %s, owner %u:%u, mode %d",
                      pb_is_directory(local.path) ? "folder" : pb_path_name(local.path),
                      self->digests[index].text, file->owner.uid, file->owner.gid, file->mode);
    }
    pb_step_input(step, "whether it looks at the base", "%d", self->looks_at_base);
    return 0;
}

typedef struct {
    char *path, *host_path; /* no host path for a folder that is only a parent */
    struct stat status;
    size_t order;
} item;

typedef struct {
    const files_step *self;
    pb_strings stack;
    PB_LIST(item) items;
    const pb_file_entry *file;
    char *real_from;
    char *last_folder, *last_resolved; /* most entries share their folder with the next */
    uint64_t bytes;
} listing;

static void listing_release(listing *list)
{
    PB_EACH (one, list->items) {
        free(one->path);
        free(one->host_path);
    }
    free(list->items.items);
    pb_strings_release(&list->stack);
    free(list->real_from);
    free(list->last_folder);
    free(list->last_resolved);
}

/* A folder that the image has keeps its mode and owner. Takes both strings. */
static void add_item(listing *list, char *path, char *host_path, struct stat status)
{
    struct stat old;
    PB_AUTO_FREE char *old_path =
        S_ISDIR(status.st_mode) ? pb_stack_find(&list->stack, path, NULL) : NULL;
    if (old_path && lstat(old_path, &old) == 0 && S_ISDIR(old.st_mode)) {
        pb_stack_recall_owner(old_path, &old);
        status = old;
    }
    /* A parent never overrides an entry. */
    PB_PUSH(list->items, (item){path, host_path, status, host_path ? list->items.count + 1 : 0});
}

static int enter_folder(listing *list, const char *folder)
{
    if (pb_equal(folder, list->last_folder))
        return 0;
    free(list->last_folder);
    free(list->last_resolved);
    list->last_folder = pb_copy(folder);
    free(pb_stack_find(&list->stack, folder, &list->last_resolved));
    /* Without a look at the base, parents are left to it. */
    for (const char *end = list->last_resolved; list->self->looks_at_base && *end;) {
        end = strchrnul(end + 1, '/');
        PB_AUTO_FREE char *parent = pb_copy_n(list->last_resolved, end - list->last_resolved);
        PB_AUTO_FREE char *old = pb_stack_find(&list->stack, parent, NULL);
        if (old && !pb_is_directory(old))
            return pb_fail_at(list->file->to.at,
                              "/%s is a file in the image, so nothing can go into it", parent);
        add_item(list, PB_STEAL(parent), NULL, (struct stat){.st_mode = S_IFDIR | 0755});
    }
    return 0;
}

static int list_entry(const pb_entry *entry, void *context)
{
    listing *list = context;
    const pb_file_entry *file = list->file;
    struct stat status = entry->status;
    PB_AUTO_FREE char *named =
        *entry->path ? NULL : pb_stack_find(&list->stack, file->to.text, NULL);
    PB_AUTO_FREE char *path =
        destination(file, entry, named && !S_ISDIR(status.st_mode) && pb_is_directory(named));
    PB_AUTO_FREE char *folder = S_ISDIR(status.st_mode) ? pb_copy(path) : pb_path_parent(path);
    PB_TRY(enter_folder(list, folder));
    status.st_uid = file->owner.uid;
    status.st_gid = file->owner.gid;
    if (S_ISREG(status.st_mode) && file->mode >= 0)
        status.st_mode = S_IFREG | file->mode;
    list->bytes += S_ISREG(status.st_mode) ? status.st_size : 0;
    char *resolved =
        pb_path_join(list->last_resolved, S_ISDIR(status.st_mode) ? "" : pb_path_name(path));
    add_item(list, resolved, pb_path_join(list->real_from, entry->path), status);
    return 0;
}

static int list_file_entry(const pb_build *build, const pb_file_entry *file, listing *list)
{
    list->file = file;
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
    const item *a = left, *b = right;
    const unsigned char *p = (unsigned char *)a->path, *q = (unsigned char *)b->path;
    for (; *p && *p == *q; p++, q++)
        continue;
    if (*p != *q)
        return (*p == '/' ? 1 : *p * 2) - (*q == '/' ? 1 : *q * 2);
    return (a->order > b->order) - (a->order < b->order);
}

static int write_items(const listing *list, pb_layer_writer *writer)
{
    PB_EACH (one, list->items) {
        const item *next = one + 1 < list->items.items + list->items.count ? one + 1 : NULL;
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

static bool is_built_upon(const pb_step *step)
{
    PB_EACH (other, step->build->steps)
        PB_EACH (lower, (*other)->below)
            if (*lower == step)
                return true;
    return false;
}

static int make(pb_step *step)
{
    const files_step *self = step->detail;
    const pb_build *build = step->build;
    PB_AUTO(listing) list = {self};
    PB_TRY(pb_steps_unpack(&step->below, &list.stack));
    PB_EACH (file, *self->entries)
        PB_TRY(list_file_entry(build, file, &list));
    if (list.items.count)
        qsort(list.items.items, list.items.count, sizeof(item), compare_items);
    PB_AUTO(pb_scratch) tree = {0};
    PB_OWNED(pb_layer_writer) *writer = NULL;
    PB_TRY(pb_step_open_layer(step, list.bytes, &writer));
    if (is_built_upon(step))
        PB_TRY(pb_scratch_make(&tree, build->store.work.path)
                   ?: pb_layer_writer_unpack_too(writer, tree.path));
    PB_TRY(write_items(&list, writer));
    pb_layer layer;
    PB_TRY(pb_layer_writer_finish(writer, &layer));
    PB_EACH (file, *self->entries) {
        PB_AUTO(pb_local) local = pb_build_local(build, file->from.text, &file->exclude);
        PB_TRY(pb_local_check(&local, build->store.memos,
                              &self->digests[file - self->entries->items]));
    }
    return pb_step_keep_layer(step, &layer, tree.path);
}

/* Only a registry's base is worth a guess: pulling it may take an hour. */
static int decide_whether_to_look(const pb_build *build, const pb_steps *below, files_step *self)
{
    const pb_file_entry *guessed = NULL;
    self->looks_at_base =
        below->count > 1 || build->components.count || !build->base_image.layers.count;
    PB_EACH (file, *self->entries) {
        PB_AUTO(pb_local) local = pb_build_local(build, file->from.text, &file->exclude);
        survey state = {self, file,
                        pb_is_directory(local.path) ? PB_PLACE_UNKNOWN : PB_PLACE_PLAIN};
        if (pb_local_walk(&local, survey_entry, &state) < 0)
            return pb_error_locate(file->from.at);
        self->looks_at_base |= file->look > 0 ||
                               (file->owner.given && pb_is_directory(local.path)) ||
                               state.risk == PB_PLACE_SPECIAL ||
                               (state.risk == PB_PLACE_UNKNOWN && !build->origin.registry);
        if (state.risk == PB_PLACE_UNKNOWN && file->look < 0)
            guessed = guessed ?: file;
    }
    self->looks_at_base |= self->public.has_libraries;
    if (guessed && !self->looks_at_base)
        pb_say("files: warning: the base is not pulled, so %s is taken to lead through no symlink, "
               "and no folder of a special mode or owner; confirm that with `look: false`, or set "
               "`look: true`",
               guessed->to.text);
    return 0;
}

int pb_files_add(pb_build *build, const char *name, const pb_file_entries *entries,
                 const pb_steps *below, pb_files **files)
{
    static const pb_step_kind kind = {describe, make, .runs_nothing = true};
    files_step *self = PB_POOL_NEW(build->pool, files_step);
    *files = &self->public;
    if (!entries->count)
        return 0;
    self->entries = entries;
    self->digests = pb_pool_own(build->pool, pb_alloc(entries->count * sizeof(pb_digest)));
    PB_TRY(decide_whether_to_look(build, below, self));
    self->public.step = pb_step_new(build, name, &kind, self->looks_at_base ? below : NULL, true);
    self->public.step->detail = self;
    return 0;
}
