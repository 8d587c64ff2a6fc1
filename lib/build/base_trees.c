#include "build/base_trees.h"

#include "build/base.h"
#include "core/process.h"
#include "core/threads.h"
#include "oci/layer_reader.h"
#include "sandbox/stack.h"

static bool is_implied(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && pb_is_implied(&status);
}

/* `first` is the lowest copy of a folder, and its layer has no entry for it. */
static void warn_if_over_symlink(const pb_strings *folders, const char *first, const char *path)
{
    size_t below = 0;
    while (!pb_path_within(first, folders->items[below]))
        below++;
    struct stat status;
    PB_AUTO_FREE char *hidden =
        pb_stack_child(&(pb_strings){folders->items, below}, pb_path_name(path), &status, NULL);
    if (hidden && S_ISLNK(status.st_mode))
        pb_say("base: warning: a layer has files in /%s, which the layers below make a symlink\n"
               "  runtimes differ in whether they follow it; steps see a folder in its place",
               path);
}

static int make_implied(const pb_strings *folders, const char *path, const char *top)
{
    PB_AUTO(pb_strings) names = {0};
    PB_TRY(pb_stack_list(folders, &names));
    PB_EACH (name, names) {
        struct stat status;
        PB_AUTO(pb_strings) copies = {0};
        free(pb_stack_child(folders, *name, &status, &copies));
        if (!copies.count)
            continue;
        PB_AUTO_FREE char *child = pb_path_join(path, *name);
        PB_AUTO_FREE char *made = pb_path_join(top, child);
        if (pb_is_implied(&status))
            PB_TRY(pb_make_directories(made));
        if (is_implied(copies.items[0]))
            warn_if_over_symlink(folders, copies.items[0], child);
        PB_TRY(make_implied(&copies, child, top));
    }
    return 0;
}

/* A layer may omit the entries of its files' parent folders. Unpacking creates them, and they would
 * hide the modes and owners of the same folders below. One more tree on top restores those. */
static int restore_implied_folders(const pb_build *build, const pb_base *base, pb_strings *stack)
{
    const pb_store *store = &build->store;
    if (!stack->count)
        return 0;
    pb_digest id =
        pb_digest_of_text(pb_build_text(build, "implied folders of %s", base->layers_id.text));
    if (!pb_store_has_intact_tree(store, &id)) {
        PB_AUTO(pb_scratch) tree = {0};
        PB_TRY(pb_scratch_make(&tree, store->work.path));
        PB_TRY(make_implied(stack, "", tree.path));
        PB_TRY(pb_stack_copy_metadata(stack, tree.path));
        PB_TRY(pb_store_put_tree(store, &id, tree.path));
    }
    PB_AUTO_FREE char *path = pb_store_tree_path(store, &id);
    if (!pb_directory_is_empty(path))
        pb_strings_add(stack, path);
    return 0;
}

bool pb_base_is_unpacked(const pb_build *build)
{
    PB_EACH (layer, build->base->image.layers)
        if (!pb_store_has_tree(&build->store, &layer->diff_id))
            return false;
    return true;
}

static int unpack_layer(size_t index, void *context)
{
    pb_step *step = context;
    pb_build *build = step->build;
    const pb_base *base = step->detail;
    const pb_layer *layer = &base->image.layers.items[index];
    if (pb_store_has_intact_tree(&build->store, &layer->diff_id))
        return 0;
    __atomic_store_n(&step->status, PB_BUILT, __ATOMIC_RELAXED);
    return pb_layer_unpack_into_store(&build->store, layer, base->origin, step->name);
}

int pb_base_unpack(pb_step *step)
{
    pb_build *build = step->build;
    const pb_base *base = step->detail;
    step->began = pb_now();
    int result = pb_parallel_for(base->image.layers.count, PB_PARALLEL_PULLS, unpack_layer, step);
    step->seconds = pb_now() - step->began;
    if (result < 0)
        return pb_base_failure(build);
    PB_EACH (layer, base->image.layers)
        pb_strings_take(&step->trees, pb_store_tree_path(&build->store, &layer->diff_id));
    return restore_implied_folders(build, base, &step->trees);
}

static pb_digest index_id(const pb_layer *layer)
{
    PB_AUTO_FREE char *text = pb_format("index of %s", layer->diff_id.text);
    return pb_digest_of_text(text);
}

static int read_outline(pb_archive *archive, void *dir)
{
    return pb_unpack(archive, dir,
                     &(pb_unpack_options){.image = true, .layer = true, .empty_files = true});
}

typedef struct {
    pb_build *build;
    const pb_base *base;
    pb_digest *trees; /* by layer */
} indexing;

static int index_layer(size_t number, void *context)
{
    const indexing *self = context;
    const pb_store *store = &self->build->store;
    const pb_layer *layer = &self->base->image.layers.items[number];
    pb_digest *id = &self->trees[number];
    *id = layer->diff_id;
    if (pb_store_has_intact_tree(store, id))
        return 0;
    *id = index_id(layer);
    if (pb_store_has_intact_tree(store, id))
        return 0;
    PB_TRY(pb_origin_fetch_layer(self->base->origin, layer));
    PB_AUTO(pb_task) task;
    pb_task_begin(&task, "base", "indexing layer %.12s", pb_digest_hex(&layer->digest));
    PB_AUTO(pb_scratch) tree = {0};
    PB_TRY(pb_scratch_make(&tree, store->work.path));
    PB_TRY(pb_layer_read(store, layer, read_outline, tree.path));
    return pb_store_put_tree(store, id, tree.path);
}

int pb_base_index(pb_build *build, const pb_base *base, pb_strings *stack)
{
    size_t count = base->image.layers.count;
    PB_AUTO_FREE pb_digest *trees = pb_alloc(count * sizeof *trees);
    if (pb_parallel_for(count, PB_PARALLEL_PULLS, index_layer, &(indexing){build, base, trees}) < 0)
        return pb_base_failure(build);
    for (size_t i = 0; i < count; i++)
        pb_strings_take(stack, pb_store_tree_path(&build->store, &trees[i]));
    return restore_implied_folders(build, base, stack);
}

bool pb_base_is_available(const pb_build *build)
{
    const pb_store *store = &build->store;
    if (!build->base->origin->registry || build->base->steps.count)
        return true;
    /* A registry output may mount the base's layers or have them already, so it needs no
     * download. */
    PB_EACH (output, build->outputs)
        if (output->kind != PB_AT_REGISTRY)
            return true;
    PB_EACH (layer, build->base->image.layers) {
        pb_digest index = index_id(layer);
        if (!pb_store_has_tree(store, &layer->diff_id) && !pb_store_has_tree(store, &index) &&
            !pb_store_has_blob(store, &layer->digest, layer->size))
            return false;
    }
    return true;
}
