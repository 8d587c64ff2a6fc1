#include "build/prune.h"

#include "build/package_lists.h"
#include "core/progress.h"
#include "gpu/prune.h"

#include <sys/xattr.h>

/* Raise this when the same files would be pruned in another way. */
#define PRUNE_FORMAT "1"

json_t *pb_pruned_for(const pb_build *build)
{
    if (!build->recipe->prunes || pb_build_is_on_host(build))
        return NULL;
    PB_AUTO(pb_arch_list) gpus = pb_prune_gpus(&build->arch);
    json_t *names = json_array();
    PB_EACH (gpu, gpus)
        json_array_append_new(names, json_string(gpu->name));
    return names;
}

void pb_step_input_prune(pb_step *step)
{
    PB_AUTO_JSON json_t *gpus = pb_pruned_for(step->build);
    PB_AUTO(pb_strings) names = pb_json_to_strings(gpus);
    PB_AUTO_FREE char *list = pb_strings_join(&names, " ");
    if (gpus && step->ships)
        pb_step_input(step, "prune", "for %s, format " PRUNE_FORMAT, list);
}

bool pb_step_prunes(const pb_step *step)
{
    return json_object_get(step->inputs, "prune");
}

/* Files with setuid, setgid or capabilities are skipped, because writing to them would clear
 * those. */
static int count_dead_code(pb_pruning *pruning, const pb_entry *file, uint64_t *bytes)
{
    PB_AUTO_CLOSE int fd = pb_entry_open(file);
    PB_TRY(fd);
    pruning->writes = false;
    pruning->dropped = 0;
    if (!(file->status.st_mode & (S_ISUID | S_ISGID)) &&
        fgetxattr(fd, "security.capability", NULL, 0) < 0)
        PB_TRY(pb_prune_file(pruning, fd, file->path));
    *bytes = pruning->dropped;
    return 0;
}

int pb_prune_may_touch(const pb_build *build, const pb_entry *file)
{
    PB_AUTO(pb_pruning) pruning = {pb_prune_gpus(&build->arch)};
    uint64_t bytes;
    if (pb_is_package_list(file->path) || pb_prune_whole_file(&pruning, file->path, 0))
        return 1;
    return count_dead_code(&pruning, file, &bytes) < 0 ? -1 : bytes > 0;
}

typedef struct {
    pb_pruning *pruning;
    json_t *pruned; /* as in pb_field_pruned */
    json_t *inodes; /* of the pruned files, whose other names have changed too */
    pb_strings *changed;
} tree_pruning;

static int rewrite(pb_pruning *pruning, const pb_entry *file)
{
    PB_AUTO_CLOSE int fd = openat(file->parent, file->name, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return pb_fail_errno("cannot prune /%s", file->path);
    pruning->writes = true;
    pruning->dropped = pruning->useful = 0;
    return pb_prune_file(pruning, fd, file->path);
}

static int prune_entry(const pb_entry *entry, void *context)
{
    tree_pruning *self = context;
    bool is_file = S_ISREG(entry->status.st_mode);
    uint64_t bytes = is_file ? entry->status.st_size : 0;
    bool is_useless = false;
    PB_AUTO_FREE char *inode = pb_format("%ju", (uintmax_t)entry->status.st_ino);
    if ((is_file || S_ISLNK(entry->status.st_mode)) &&
        pb_prune_whole_file(self->pruning, entry->path, bytes)) {
        PB_TRY(pb_tree_remove_at(entry->parent, entry->name));
    } else if (is_file && json_object_get(self->inodes, inode)) {
        bytes = 0;
    } else {
        PB_TRY(is_file ? count_dead_code(self->pruning, entry, &bytes) : 0);
        PB_TRY(bytes ? rewrite(self->pruning, entry) : 0);
        if (!bytes || !(bytes = self->pruning->dropped))
            return 0;
        json_object_set_new(self->inodes, inode, json_true());
        is_useless = !self->pruning->useful;
    }
    pb_strings_add(self->changed, entry->path);
    json_object_set_new(self->pruned, entry->path,
                        json_pack("{s:I, s:b}", "bytes", (json_int_t)bytes, "useless", is_useless));
    return 0;
}

int pb_step_prune(pb_step *step, const char *root, pb_strings *changed)
{
    if (!pb_step_prunes(step))
        return 0;
    pb_progress_action("pruning", 0);
    PB_AUTO(pb_pruning) pruning = {pb_prune_gpus(&step->build->arch)};
    PB_AUTO_JSON json_t *pruned = json_object();
    PB_AUTO_JSON json_t *inodes = json_object();
    PB_TRY(
        pb_tree_walk(root, prune_entry, NULL, &(tree_pruning){&pruning, pruned, inodes, changed}));
    if (!json_object_size(pruned))
        return 0;
    PB_TRY(pb_package_lists_update(root, pruned, changed));
    return pb_record_set(step->record, &pb_field_pruned, json_incref(pruned));
}

void pb_step_print_pruned(const pb_step *step)
{
    json_t *pruned = pb_record_get(step->record, &pb_field_pruned), *file;
    const char *path;
    uint64_t bytes = 0;
    json_object_foreach (pruned, path, file) {
        bytes += json_integer_value(json_object_get(file, "bytes"));
        if (json_is_true(json_object_get(file, "useless")))
            pb_say("%s: warning: /%s has no code for any GPU of gpu.arch, and after pruning it "
                   "supports no other GPU either",
                   step->name, path);
    }
    size_t count = json_object_size(pruned);
    if (count)
        pb_say("%s: pruned %s of device code from %zu file%s", step->name,
               pb_human_size(bytes).text, count, count > 1 ? "s" : "");
}
