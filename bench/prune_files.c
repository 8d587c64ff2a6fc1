/* usage: prune-files ARCHS FOLDER
 * Prunes a folder in place as `gpu.prune` would. It is static, for a GPU host that cannot build the
 * tool; pruned_torch.py uses it. */
#include "core/tree.h"
#include "gpu/prune.h"

static int prune(const pb_entry *entry, void *pruning)
{
    if (!S_ISREG(entry->status.st_mode))
        return 0;
    if (pb_prune_whole_file(pruning, entry->path, entry->status.st_size))
        return pb_tree_remove_at(entry->parent, entry->name);
    PB_AUTO_CLOSE int fd = openat(entry->parent, entry->name, O_RDWR | O_CLOEXEC);
    return fd < 0 ? pb_fail_errno("cannot open %s", entry->path)
                  : pb_prune_file(pruning, fd, entry->path);
}

int main(int count, char **words)
{
    PB_AUTO(pb_arch_list) archs = {0};
    if ((count == 3 ? pb_arch_list_parse(&archs, words[1])
                    : pb_fail_usage("usage: prune-files ARCHS FOLDER")) < 0)
        return pb_error_report();
    PB_AUTO(pb_pruning) pruning = {pb_prune_gpus(&archs), true};
    if (pb_tree_walk(words[2], prune, NULL, &pruning) < 0)
        return pb_error_report();
    printf("%ju\n", (uintmax_t)pruning.dropped);
    return 0;
}
