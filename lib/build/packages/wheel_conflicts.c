#include "build/packages/wheel_conflicts.h"

#include "build/context.h"
#include "sandbox/stack.h"
#include "source/xattr.h"

/* One part's copy of a path. */
typedef struct {
    const pb_step *part;
    char *host_path;
    struct stat status;
} copy;

typedef PB_LIST(copy) copies;

static void copies_release(copies *list)
{
    PB_EACH (one, *list)
        free(one->host_path);
    free(list->items);
}

/* `of_image` is NULL if the image lacks the path. */
typedef int shared_visitor(const char *path, const copies *of_parts, const copy *of_image,
                           void *context);

/* Visits only the paths that are in several parts, or in a part and the image. So a large wheel
 * costs little. */
static int walk_shared(const copies *folders, const pb_strings *image, const char *path,
                       shared_visitor *visit, void *context)
{
    if (!folders->items)
        return 0;
    PB_AUTO_JSON json_t *holders = json_object();
    PB_AUTO(pb_strings) all = {0};
    PB_EACH (folder, *folders) {
        PB_AUTO(pb_strings) names = {0};
        PB_AUTO_CLOSE int fd = pb_file_open(folder->host_path, O_RDONLY | O_DIRECTORY);
        PB_TRY(fd);
        PB_TRY(pb_directory_list(fd, folder->host_path, &names));
        PB_EACH (name, names) {
            if (!json_object_get(holders, *name)) {
                json_object_set_new_nocheck(holders, *name, json_array());
                pb_strings_add(&all, *name);
            }
            json_array_append_new(json_object_get(holders, *name),
                                  json_integer(folder - folders->items));
        }
    }
    pb_strings_sort(&all);
    PB_EACH (name, all) {
        PB_AUTO(pb_strings) merged = {0};
        copy below = {0};
        PB_AUTO_FREE char *in_image = below.host_path =
            pb_stack_child(image, *name, &below.status, &merged);
        const json_t *numbers = json_object_get(holders, *name);
        if (!in_image && json_array_size(numbers) == 1)
            continue;
        PB_AUTO(copies) children = {0};
        PB_AUTO(copies) inner = {0};
        PB_JSON_EACH (number, numbers) {
            const copy *folder = &folders->items[json_integer_value(number)];
            copy child = {folder->part, pb_path_join(folder->host_path, *name)};
            int result = lstat(child.host_path, &child.status);
            PB_PUSH(children, child);
            if (result < 0)
                return pb_fail_errno("cannot stat %s", child.host_path);
            if (S_ISDIR(child.status.st_mode))
                PB_PUSH(inner, (copy){child.part, pb_copy(child.host_path)});
        }
        PB_AUTO_FREE char *child_path = pb_path_join(path, *name);
        PB_TRY(visit(child_path, &children, in_image ? &below : NULL, context));
        PB_TRY(walk_shared(&inner, &merged, child_path, visit, context));
    }
    return 0;
}

static int walk_parts(const pb_strings *stack, const pb_steps *parts, shared_visitor *visit,
                      void *context)
{
    PB_AUTO(copies) roots = {0};
    PB_EACH (part, *parts)
        PB_EACH (tree, (*part)->trees)
            PB_PUSH(roots, (copy){*part, pb_copy(*tree)});
    return walk_shared(&roots, stack, "", visit, context);
}

/* Bytecode is not compared, since its source is. Returns 1, 0 or -1. */
static int are_alike(const copy *a, const copy *b)
{
    if (a->status.st_mode != b->status.st_mode)
        return 0;
    if (!S_ISREG(a->status.st_mode) || strstr(a->host_path, "/__pycache__/"))
        return 1;
    pb_digest first, second;
    PB_TRY(pb_digest_of_file(a->host_path, &first) ?: pb_digest_of_file(b->host_path, &second));
    return pb_digest_equal(&first, &second);
}

static int note_conflict(const char *path, const copies *of_parts, const copy *of_image,
                         void *faults)
{
    int alike = 1;
    for (size_t i = 1; alike > 0 && i < of_parts->count; i++)
        alike = are_alike(of_parts->items, &of_parts->items[i]);
    PB_TRY(alike);
    bool is_folder = S_ISDIR(of_parts->items->status.st_mode);
    mode_t below = of_image ? of_image->status.st_mode : 0;
    const char *fault = !alike ? "wheels differ in"
                        : of_image && S_ISDIR(below) != is_folder
                            ? "the image has another kind of file at"
                            : NULL;
    PB_EACH (one, *of_parts)
        if (fault && !json_object_get(faults, one->part->name))
            pb_json_set_text(faults, one->part->name,
                             pb_build_text(one->part->build, "%s /%s", fault, path));
    return 0;
}

int pb_wheel_conflicts_find(const pb_strings *stack, const pb_steps *parts, json_t *faults)
{
    return walk_parts(stack, parts, note_conflict, faults);
}

static bool is_folder_of_image(const char *path, const copy *of_image, pb_entry *entry)
{
    if (!of_image || !S_ISDIR(of_image->status.st_mode))
        return false;
    *entry = (pb_entry){AT_FDCWD, of_image->host_path, path, of_image->status};
    pb_stack_read_owner(entry->name, &entry->status);
    return true;
}

static int compare_folder(const char *path, const copies *of_parts, const copy *of_image,
                          void *differs)
{
    pb_entry entry;
    if (!is_folder_of_image(path, of_image, &entry))
        return 0;
    PB_AUTO_CLOSE int fd = pb_entry_open(&entry);
    PB_AUTO(pb_xattrs) xattrs = {0};
    PB_TRY(fd < 0 ? -1 : pb_xattrs_read(fd, path, &xattrs));
    *(bool *)differs |= xattrs.count || entry.status.st_uid || entry.status.st_gid ||
                        entry.status.st_mode != of_parts->items->status.st_mode;
    return 0;
}

int pb_wheels_change_folders(const pb_strings *stack, const pb_steps *parts)
{
    bool differs = false;
    return walk_parts(stack, parts, compare_folder, &differs) < 0 ? -1 : differs;
}

static int write_folder(const char *path, const copies *of_parts, const copy *of_image,
                        void *writer)
{
    pb_entry entry;
    return is_folder_of_image(path, of_image, &entry) ? pb_layer_writer_add(writer, &entry) : 0;
}

static int make_folders(pb_step *step)
{
    size_t count = *(size_t *)step->detail, first = step->below.count - count;
    pb_steps parts = {step->below.items + first, count};
    PB_AUTO(pb_strings) stack = {0};
    PB_TRY(pb_steps_unpack(&(pb_steps){step->below.items, first}, &stack));
    PB_OWNED(pb_layer_writer) *writer = NULL;
    PB_TRY(pb_step_open_layer(step, 0, &writer));
    PB_TRY(walk_parts(&stack, &parts, write_folder, writer));
    pb_layer layer;
    return pb_layer_writer_finish(writer, &layer) ?: pb_step_keep_layer(step, &layer, NULL);
}

pb_step *pb_wheel_folders_part_new(pb_step *whole, const pb_steps *below, size_t count)
{
    static const pb_step_kind kind = {.make = make_folders, .runs_nothing = true};
    pb_step *step = pb_step_new_part(whole, "(folders)", &kind, below);
    size_t *detail = step->detail = PB_POOL_NEW(whole->build->pool, size_t);
    *detail = count;
    return step;
}
