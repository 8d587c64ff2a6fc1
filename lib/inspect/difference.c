/* What has changed from one image to another. Times of files do not count. */
#include "inspect/inspect.h"

#include "build/config.h"

enum { DIFFERENCE_FORMAT = 1 };

/* Takes two objects of texts by name. Gives an array of {"name", "from", "to"}, with null for a
 * side that lacks the name. */
static json_t *compare(json_t *before, json_t *after)
{
    PB_AUTO_JSON json_t *both = json_copy(before);
    json_object_update(both, after);
    PB_AUTO(pb_strings) names = {0};
    const char *key;
    json_t *value, *changes = json_array();
    json_object_foreach (both, key, value)
        pb_strings_add(&names, key);
    pb_strings_sort(&names);
    PB_EACH (name, names) {
        json_t *from = json_object_get(before, *name), *to = json_object_get(after, *name);
        if (!json_equal(from, to))
            json_array_append_new(
                changes, json_pack("{s:s, s:O?, s:O?}", "name", *name, "from", from, "to", to));
    }
    json_decref(before);
    json_decref(after);
    return changes;
}

/* A repeated name, such as a package in two environments, gets both values. */
static void put(json_t *texts, const char *kind, const char *name, const json_t *value)
{
    if (!value || json_is_null(value))
        return;
    PB_AUTO_FREE char *key = pb_format("%s%s%s", kind, *name ? " " : "", name);
    PB_AUTO_FREE char *text = json_is_string(value)
                                  ? pb_copy(json_string_value(value))
                                  : json_dumps(value, JSON_ENCODE_ANY | JSON_SORT_KEYS);
    const char *earlier = pb_json_text(texts, key);
    json_object_set_new(texts, key,
                        json_sprintf("%s%s%s", earlier ?: "", earlier ? ", " : "", text));
}

static json_t *settings_of(const pb_contents *image)
{
    json_t *config = image->files.image.config, *texts = json_object(), *value, *label;
    const char *key, *name;
    json_object_foreach (json_object_get(config, "config"), key, value) {
        if (pb_equal(key, "Labels")) {
            json_object_foreach (value, name, label)
                put(texts, "Label", name,
                    pb_equal(name, PB_RECORD_LABEL) && image->record ? NULL : label);
        } else if (pb_equal(key, "Env")) {
            PB_JSON_EACH (variable, value) {
                PB_AUTO_FREE char *text = pb_copy(json_string_value(variable) ?: "");
                char *rest = text, *variable_name = strsep(&rest, "=");
                PB_AUTO_JSON json_t *content = json_string(rest ?: "");
                put(texts, "Env", variable_name, content);
            }
        } else if (!json_is_string(value) || json_string_length(value)) {
            put(texts, key, "", value);
        }
    }
    for (const char *const *field = PB_ARGV("architecture", "variant", "os", "author"); *field;
         field++)
        put(texts, *field, "", json_object_get(config, *field));
    return texts;
}

static json_t *pins_of(const pb_contents *image)
{
    json_t *texts = json_object();
    const json_t *archs = json_object_get(image->record, "arch");
    put(texts, "GPU archs", "", json_array_size(archs) ? archs : NULL);
    put(texts, "pruned for", "", json_object_get(image->record, "pruned_for"));
    PB_JSON_EACH (component, json_object_get(image->record, "components")) {
        const char *name = pb_json_text(component, "name") ?: "";
        put(texts, "component", name, json_true());
        if (json_object_get(component, "narrowed"))
            put(texts, "GPU archs of", name, json_object_get(component, "arch"));
        PB_JSON_EACH (source, json_object_get(component, "sources"))
            put(texts, "source of", name,
                json_object_get(source, "commit") ?: json_object_get(source, "sha256"));
        PB_JSON_EACH (patch, json_object_get(component, "patches")) {
            PB_AUTO_FREE char *subject =
                pb_format("%s of %s", pb_json_text(patch, "file") ?: "", name);
            put(texts, "patch", subject, json_object_get(patch, "sha256") ?: json_true());
        }
    }
    return texts;
}

/* `sizes` gets each package's bytes, times `sign`. */
static json_t *packages_of(const pb_contents *image, json_t *sizes, int sign)
{
    PB_AUTO_JSON json_t *packages = pb_package_sizes(image);
    json_t *texts = json_object();
    PB_JSON_EACH (package, packages) {
        if (!pb_json_text(package, "name"))
            continue;
        PB_AUTO_FREE char *key =
            pb_format("%s %s", pb_json_text(package, "kind"), pb_json_text(package, "name"));
        put(texts, key, "", json_object_get(package, "version"));
        pb_number_add(sizes, key, sign * pb_number(package, "bytes"));
    }
    return texts;
}

static json_t *compare_packages(const pb_contents *before, const pb_contents *after)
{
    PB_AUTO_JSON json_t *sizes = json_object();
    json_t *changes = compare(packages_of(before, sizes, -1), packages_of(after, sizes, 1));
    PB_JSON_EACH (change, changes) {
        PB_AUTO_FREE char *key = pb_copy(pb_json_text(change, "name"));
        pb_number_add(change, "bytes", pb_number(sizes, key));
        char *name = key;
        pb_json_set_text(change, "kind", strsep(&name, " "));
        pb_json_set_text(change, "name", name);
    }
    return changes;
}

/* Returns the first difference between two files, or NULL. */
static const char *change_between(const pb_item *a, const pb_item *b)
{
    const json_t *first = json_object_get(a->facts, "attributes"),
                 *second = json_object_get(b->facts, "attributes");
    return (a->mode ^ b->mode) & S_IFMT               ? "type"
           : !pb_digest_equal(&a->digest, &b->digest) ? "content"
           : S_ISLNK(a->mode) && !pb_equal(a->link ?: "", b->link ?: "") ? "target"
           : a->mode != b->mode                              ? "mode"
           : a->uid != b->uid || a->gid != b->gid            ? "owner"
           : (first || second) && !json_equal(first, second) ? "attributes"
                                                             : NULL;
}

static void add_file(json_t *files, const pb_contents *image, const pb_item *item,
                     const char *change, json_int_t bytes)
{
    const json_t *owner = json_object_get(image->owners, item->path);
    const json_t *package =
        owner ? json_array_get(image->packages, json_integer_value(owner)) : NULL;
    json_array_append_new(files, json_pack("{s:o, s:s, s:I, s:O*}", "path", pb_item_name(item),
                                           "change", change, "bytes", bytes, "package",
                                           json_object_get(package, "name")));
}

static json_t *compare_files(const pb_contents *before, const pb_contents *after)
{
    json_t *files = json_array();
    PB_EACH_ITEM (item, &after->files) {
        const pb_item *old = pb_inventory_find(&before->files, item->path);
        const char *change = !item->is_visible ? NULL
                             : old             ? change_between(old->content, item->content)
                                               : "added";
        if (change)
            add_file(files, after, item, change,
                     (json_int_t)(item->content->size - (old ? old->content->size : 0)));
    }
    PB_EACH_ITEM (item, &before->files)
        if (item->is_visible && !pb_inventory_find(&after->files, item->path))
            add_file(files, before, item, "removed", -(json_int_t)item->content->size);
    pb_sort_by_size(files, "bytes");
    return files;
}

/* Returns the image's totals, and adds the layers that `other` lacks to `own`. */
static json_t *describe_side(const pb_contents *image, const pb_contents *other, json_t *own)
{
    PB_AUTO_JSON json_t *layers = pb_contents_layers(image);
    json_t *side = json_pack("{s:s, s:i, s:i, s:I}", "digest", image->files.digest.text, "bytes", 0,
                             "unpacked", 0, "layers", (json_int_t)json_array_size(layers));
    PB_JSON_EACH (layer, layers) {
        pb_number_add(side, "bytes", pb_number(layer, "bytes"));
        pb_number_add(side, "unpacked", pb_number(layer, "unpacked"));
        bool is_shared = false;
        PB_EACH (theirs, other->files.image.layers)
            is_shared |= pb_equal(theirs->digest.text, pb_json_text(layer, "digest"));
        if (!is_shared)
            json_array_append(own, layer);
    }
    return side;
}

json_t *pb_difference_new(const pb_contents *before, const pb_contents *after)
{
    json_t *removed = json_array(), *added = json_array();
    return json_pack("{s:i, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "diff", DIFFERENCE_FORMAT,
                     "from", describe_side(before, after, removed), "to",
                     describe_side(after, before, added), "removed_layers", removed, "added_layers",
                     added, "pins", compare(pins_of(before), pins_of(after)), "settings",
                     compare(settings_of(before), settings_of(after)), "packages",
                     compare_packages(before, after), "files", compare_files(before, after));
}
