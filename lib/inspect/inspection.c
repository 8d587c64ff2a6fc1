/* The verb `inspect`: finds what takes up the space in an image. */
#include "inspect/inspect.h"

#include "gpu/fit.h"
#include "source/url.h"

/* Smaller files are counted in the sums, but not listed. */
enum { INSPECTION_FORMAT = 1, SMALLEST_LISTED = 64 << 10 };

typedef struct {
    json_t *value;
    json_int_t size;
    size_t index;
} ranked;

static int compare_ranked(const void *first, const void *second)
{
    const ranked *a = first, *b = second;
    return a->size != b->size ? (a->size < b->size ? 1 : -1) : a->index < b->index ? -1 : 1;
}

void pb_sort_by_size(json_t *array, const char *key)
{
    size_t count = json_array_size(array);
    PB_AUTO_FREE ranked *all = pb_alloc((count + 1) * sizeof *all);
    PB_JSON_EACH (value, array)
        all[value_index] = (ranked){json_incref(value), llabs(pb_number(value, key)), value_index};
    qsort(all, count, sizeof *all, compare_ranked);
    for (size_t i = 0; i < count; i++)
        json_array_set_new(array, i, all[i].value);
}

/* JSON holds only UTF-8, so any other name is escaped as in a URL. */
static json_t *shown(const char *path)
{
    json_t *valid = json_sprintf("/%s", path);
    if (valid)
        return valid;
    PB_AUTO(pb_strings) names = pb_split(path, "/");
    PB_AUTO(pb_buffer) text = {0};
    PB_EACH (name, names) {
        PB_AUTO_FREE char *escaped = pb_url_escape(*name);
        pb_buffer_printf(&text, "/%s", escaped);
    }
    return json_string(pb_buffer_text(&text));
}

json_t *pb_item_name(const pb_item *item)
{
    return shown(item->path);
}

json_t *pb_package_sizes(const pb_contents *image)
{
    json_t *packages = json_deep_copy(image->packages), *rest = json_object();
    PB_JSON_EACH (package, packages)
        json_object_update_new(package, json_pack("{s:i, s:i}", "bytes", 0, "files", 0));
    json_object_update_new(rest, json_pack("{s:i, s:i}", "bytes", 0, "files", 0));
    PB_EACH_ITEM (item, &image->files) {
        if (!item->seen_as || S_ISDIR(item->mode))
            continue;
        const json_t *owner = json_object_get(image->owners, item->seen_as->path);
        json_t *package = owner ? json_array_get(packages, json_integer_value(owner)) : rest;
        pb_number_add(package, "bytes", (json_int_t)item->size);
        pb_number_add(package, "files", 1);
    }
    pb_sort_by_size(packages, "bytes");
    json_array_append_new(packages, rest);
    return packages;
}

/* Files of no package are grouped by their first three folders. */
static json_t *other_file_sizes(const pb_contents *image)
{
    PB_AUTO_JSON json_t *by_folder = json_object();
    json_t *folders = json_array();
    PB_EACH_ITEM (item, &image->files) {
        if (!item->seen_as || !item->size || json_object_get(image->owners, item->seen_as->path))
            continue;
        const char *path = item->seen_as->path, *end = path;
        for (int depth = 0; depth < 3 && strchr(end + 1, '/'); depth++)
            end = strchr(end + 1, '/');
        PB_AUTO_FREE char *name = pb_copy_n(path, end - path);
        if (!json_object_get(by_folder, name)) {
            json_t *folder = json_pack("{s:o}", "path", shown(name));
            json_object_set_nocheck(by_folder, name, folder);
            json_array_append_new(folders, folder);
        }
        pb_number_add(json_object_get(by_folder, name), "bytes", (json_int_t)item->size);
    }
    pb_sort_by_size(folders, "bytes");
    return folders;
}

/* Adds up one of the items' facts, as a new array of {"arch", "bytes"}. */
static json_t *sizes_by_arch(const pb_contents *image, const char *fact)
{
    PB_AUTO_JSON json_t *sums = json_object();
    const char *name;
    json_t *bytes, *list = json_array();
    PB_EACH_ITEM (item, &image->files)
        json_object_foreach (item->seen_as ? json_object_get(item->facts, fact) : NULL, name, bytes)
            pb_number_add(sums, name, json_integer_value(bytes));
    json_object_foreach (sums, name, bytes)
        json_array_append_new(list, json_pack("{s:s, s:O}", "arch", name, "bytes", bytes));
    pb_sort_by_size(list, "bytes");
    return list;
}

/* Pruning for one vendor's GPU is not suggested if the image has only another vendor's code. */
static json_t *pruning_savings(const pb_contents *image, const json_t *code)
{
    json_t *list = sizes_by_arch(image, "dead");
    for (size_t i = json_array_size(image->targets) > 1 ? json_array_size(list) : 0; i--;) {
        bool has_vendor = false;
        PB_JSON_EACH (one, code)
            has_vendor |= pb_code_vendor(pb_json_text(one, "arch")) ==
                          pb_code_vendor(pb_json_text(json_array_get(list, i), "arch"));
        if (!has_vendor)
            json_array_remove(list, i);
    }
    return list;
}

static json_t *find_duplicates(const pb_contents *image, json_t *totals)
{
    PB_AUTO_JSON json_t *firsts = json_object();
    PB_AUTO_JSON json_t *groups = json_object();
    json_t *list = json_array();
    PB_EACH_ITEM (item, &image->files) {
        if (!item->seen_as || !item->size)
            continue;
        const char *digest = item->digest.text;
        json_t *first = json_object_get(firsts, digest);
        if (!first) {
            json_object_set_new(firsts, digest,
                                item->size < SMALLEST_LISTED ? json_null()
                                                             : pb_item_name(item->seen_as));
            continue;
        }
        pb_number_add(totals, "duplicated", (json_int_t)item->size);
        if (item->size < SMALLEST_LISTED)
            continue;
        if (!json_object_get(groups, digest)) {
            json_object_set_new(groups, digest,
                                json_pack("{s:i, s:[O]}", "bytes", 0, "paths", first));
            json_array_append(list, json_object_get(groups, digest));
        }
        json_t *group = json_object_get(groups, digest);
        pb_number_add(group, "bytes", (json_int_t)item->size);
        json_array_append_new(json_object_get(group, "paths"), pb_item_name(item->seen_as));
    }
    pb_sort_by_size(list, "bytes");
    return list;
}

static json_t *find_shadowed(const pb_contents *image)
{
    json_t *list = json_array();
    PB_EACH_ITEM (item, &image->files) {
        if (item->seen_as || item->size < SMALLEST_LISTED)
            continue;
        const pb_item *now = pb_inventory_find(&image->files, item->path);
        const char *fate = !now                                                    ? "deleted"
                           : pb_digest_equal(&now->content->digest, &item->digest) ? "copied again"
                                                                                   : "replaced";
        json_array_append_new(list, json_pack("{s:o, s:I, s:I, s:s}", "path", pb_item_name(item),
                                              "bytes", (json_int_t)item->size, "layer",
                                              (json_int_t)item->layer + 1, "fate", fate));
    }
    pb_sort_by_size(list, "bytes");
    return list;
}

json_t *pb_inspection_new(const pb_contents *image)
{
    json_t *layers = pb_contents_layers(image), *code = sizes_by_arch(image, "code"),
           *packages = pb_package_sizes(image);
    json_t *totals = json_pack("{s:i, s:i, s:i, s:i, s:i}", "bytes", 0, "unpacked", 0, "shadowed",
                               0, "duplicated", 0, "device_code", 0);
    PB_JSON_EACH (layer, layers)
        for (const char *const *key = PB_ARGV("bytes", "unpacked", "shadowed"); *key; key++)
            pb_number_add(totals, *key, pb_number(layer, *key));
    PB_JSON_EACH (one, code)
        pb_number_add(totals, "device_code", pb_number(one, "bytes"));
    json_array_remove(packages, json_array_size(packages) - 1);
    return json_pack("{s:i, s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:O*}", "inspect",
                     INSPECTION_FORMAT, "digest", image->files.digest.text, "totals", totals,
                     "layers", layers, "packages", packages, "other_files", other_file_sizes(image),
                     "device_code", code, "pruning", pruning_savings(image, code), "duplicates",
                     find_duplicates(image, totals), "shadowed", find_shadowed(image), "pruned_for",
                     json_object_get(image->record, "pruned_for"));
}
