#include "inspect/contents.h"

#include "build/config.h"
#include "gpu/prune.h"

#include <archive_entry.h>
#include <elf.h>

enum { LONGEST_TEXT = 256 << 20 };

PB_DEFINE_CLEANUP(FILE, fclose)

void pb_contents_release(pb_contents *self)
{
    pb_inventory_release(&self->files);
    json_decref(self->targets);
    json_decref(self->packages);
    json_decref(self->owners);
    json_decref(self->record);
}

static json_t *facts_of(pb_item *item)
{
    return item->facts = item->facts ?: json_object();
}

/* `fd` is a copy of the file if it is an ELF file, else -1. */
static int count_code(pb_pruning *pruning, const pb_item *item, int fd)
{
    return pb_prune_whole_file(pruning, item->path, item->size) || fd < 0
               ? 0
               : pb_prune_file(pruning, fd, item->path);
}

static int measure_code(const pb_contents *self, pb_item *item, int fd)
{
    PB_AUTO_JSON json_t *sizes = json_object();
    PB_TRY(count_code(&(pb_pruning){.sizes = sizes}, item, fd));
    if (!json_object_size(sizes))
        return 0;
    json_object_set(facts_of(item), "code", sizes);
    PB_JSON_EACH (target, self->targets) {
        PB_AUTO(pb_arch_list) archs = {0};
        PB_TRY(pb_arch_list_parse(&archs, json_string_value(target)));
        PB_AUTO(pb_pruning) pruning = {pb_prune_gpus(&archs)};
        PB_TRY(count_code(&pruning, item, fd));
        pb_number_add(pb_json_member(item->facts, "dead", json_object()), json_string_value(target),
                      (json_int_t)pruning.dropped);
    }
    return 0;
}

static void hash_attributes(struct archive_entry *entry, pb_item *item)
{
    const char *name;
    const void *value;
    size_t size;
    archive_entry_xattr_reset(entry);
    while (archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK)
        json_object_set_new_nocheck(pb_json_member(facts_of(item), "attributes", json_object()),
                                    name, json_string(pb_digest_of(value, size).text));
}

static int examine(pb_archive *archive, struct archive_entry *entry, pb_item *item, void *contents)
{
    hash_attributes(entry, item);
    if (!S_ISREG(item->mode))
        return 0;
    uint8_t block[64 << 10];
    la_ssize_t size = archive_read_data(archive, block, sizeof block);
    bool is_elf = size >= SELFMAG && memcmp(block, ELFMAG, SELFMAG) == 0;
    bool keeps_text = pb_names_packages(item->path) && item->size <= LONGEST_TEXT;
    PB_OWNED(FILE) *copy = is_elf ? tmpfile() : NULL;
    if (is_elf && !copy)
        return pb_fail_errno("cannot make a temporary file");
    PB_AUTO(pb_hasher) hasher = {0};
    PB_AUTO(pb_buffer) text = {0};
    for (; size > 0; size = archive_read_data(archive, block, sizeof block)) {
        pb_hasher_add(&hasher, block, size);
        PB_TRY(copy ? pb_write_all(fileno(copy), block, size, "a temporary file") : 0);
        if (keeps_text)
            pb_buffer_add(&text, block, size);
    }
    if (size < 0)
        return pb_archive_failure(archive);
    item->digest = pb_hasher_finish(&hasher);
    if (keeps_text)
        json_object_set_new(facts_of(item), "text", json_string_nocheck(pb_buffer_text(&text)));
    return measure_code(contents, item, copy ? fileno(copy) : -1);
}

/* Without --arch, pruning is estimated for the image's own arch list, or else for each common
 * GPU. */
static json_t *default_targets(const json_t *record)
{
    PB_AUTO(pb_strings) archs = pb_json_to_strings(json_object_get(record, "arch"));
    PB_AUTO_FREE char *list = pb_strings_join(&archs, ",");
    PB_AUTO(pb_arch_list) parsed = {0};
    bool is_known = archs.count && pb_arch_list_parse(&parsed, list) == 0;
    pb_error_clear();
    PB_AUTO(pb_strings)
    targets = pb_split(is_known ? list : "sm_80 sm_90 sm_100 gfx90a gfx942 gfx950", " ");
    return pb_json_from_strings(&targets);
}

int pb_contents_read(pb_contents *self, pb_origin *origin, const pb_contents *known)
{
    self->files = (pb_inventory){examine, self};
    PB_TRY(pb_inventory_open(&self->files, origin));
    const json_t *labels =
        json_object_get(json_object_get(self->files.image.config, "config"), "Labels");
    self->record = json_loads(pb_json_text(labels, PB_RECORD_LABEL) ?: "", 0, NULL);
    self->targets = self->targets ?: default_targets(self->record);
    return pb_inventory_read(&self->files, origin, known ? &known->files : NULL)
               ?: pb_contents_find_packages(self);
}

/* A history with the wrong number of layers is ignored. */
static json_t *history_of_layers(const pb_image *image)
{
    json_t *entries = json_array();
    PB_JSON_EACH (entry, json_object_get(image->config, "history"))
        if (!json_is_true(json_object_get(entry, "empty_layer")))
            json_array_append(entries, entry);
    if (json_array_size(entries) != image->layers.count)
        json_array_clear(entries);
    return entries;
}

json_t *pb_contents_layers(const pb_contents *self)
{
    const pb_image *image = &self->files.image;
    PB_AUTO_JSON json_t *history = history_of_layers(image);
    json_t *layers = json_array();
    for (size_t i = 0; i < image->layers.count; i++) {
        json_int_t unpacked = 0, shadowed = 0, files = 0;
        PB_EACH (item, self->files.layers[i]) {
            unpacked += (json_int_t)item->size;
            shadowed += item->seen_as ? 0 : (json_int_t)item->size;
            files += !S_ISDIR(item->mode);
        }
        const char *maker = pb_json_text(json_array_get(history, i), "created_by") ?: "";
        const char *step = pb_after(maker, "primusbuild: ");
        const char *part = step ? pb_json_text(json_array_get(history, i), "comment") : NULL;
        json_array_append_new(layers,
                              json_pack("{s:s, s:I, s:I, s:I, s:I, s:s++}", "digest",
                                        image->layers.items[i].digest.text, "bytes",
                                        (json_int_t)image->layers.items[i].size, "unpacked",
                                        unpacked, "shadowed", shadowed, "files", files, "made_by",
                                        step ?: maker, part ? ":" : "", part ?: ""));
    }
    return layers;
}
