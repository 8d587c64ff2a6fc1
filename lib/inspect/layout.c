/* Lays out the results of `inspect` and `diff` as tables. */
#include "inspect/inspect.h"

#include "core/progress.h"
#include "report/blocks.h"

enum { WIDEST_CELL = 100 };

/* A column is HEADING=MEMBER. After that, ":size" marks bytes and ":change" a change of bytes. */
static char *cell_of(const json_t *row, const char *member)
{
    PB_AUTO_FREE char *key = pb_copy_n(member, strcspn(member, ":"));
    const json_t *value = json_object_get(row, key);
    json_int_t number = json_integer_value(value);
    if (pb_ends_with(member, ":size"))
        return pb_copy(pb_human_size(number).text);
    if (pb_ends_with(member, ":change"))
        return number ? pb_format("%c%s", number < 0 ? '-' : '+', pb_human_size(llabs(number)).text)
                      : pb_copy("");
    if (json_is_integer(value))
        return pb_format("%lld", number);
    if (json_is_array(value)) {
        size_t more = json_array_size(value) - 1;
        if (pb_equal(key, "paths"))
            return pb_format("%s and %zu more", json_string_value(json_array_get(value, 0)), more);
        PB_AUTO(pb_strings) texts = pb_json_to_strings(value);
        return pb_strings_join(&texts, ", ");
    }
    const char *text = json_is_null(value) ? "(none)" : json_string_value(value) ?: "";
    size_t length = strlen(text);
    if (!pb_equal(key, "made_by") || length <= WIDEST_CELL)
        return pb_copy(text);
    for (length = WIDEST_CELL; (text[length] & 0xc0) == 0x80;)
        length--;
    return pb_format("%.*s...", (int)length, text);
}

/* With `bars`, each row is also drawn as its "bytes". */
static void add_list(json_t *blocks, const char *title, const json_t *list, size_t rows, bool bars,
                     const char *const *columns)
{
    json_t *table = json_array(), *sizes = bars ? json_array() : NULL;
    for (size_t i = 0; i <= PB_MIN(json_array_size(list), rows); i++) {
        PB_AUTO(pb_strings) cells = {0};
        for (const char *const *column = columns; *column; column++)
            pb_strings_take(&cells,
                            i ? cell_of(json_array_get(list, i - 1), strchr(*column, '=') + 1)
                              : pb_copy_n(*column, strcspn(*column, "=")));
        json_array_append_new(table, pb_json_from_strings(&cells));
        if (i)
            json_array_append(sizes, json_object_get(json_array_get(list, i - 1), "bytes"));
    }
    PB_AUTO_FREE char *cut = pb_format("the first %zu of %zu", rows, json_array_size(list));
    pb_blocks_add_sized(blocks, table, sizes, title, json_array_size(list) > rows ? cut : "");
}

static void add_size(json_t *facts, const char *label, json_int_t bytes, const char *remark)
{
    PB_AUTO_FREE char *text = pb_format("%s%s", pb_human_size(bytes).text, remark);
    PB_ROW(facts, label, text);
}

json_t *pb_inspection_blocks(const json_t *inspection, size_t rows)
{
    json_t *blocks = json_array(), *facts = json_array();
    const json_t *totals = json_object_get(inspection, "totals");
    PB_ROW(facts, "Digest", pb_json_text(inspection, "digest"));
    add_size(facts, "To pull", pb_number(totals, "bytes"), "");
    add_size(facts, "Unpacked", pb_number(totals, "unpacked"), ", of which:");
    add_size(facts, "Device code", pb_number(totals, "device_code"), "");
    add_size(facts, "Duplicates", pb_number(totals, "duplicated"), " in further copies of a file");
    add_size(facts, "Shadowed", pb_number(totals, "shadowed"),
             " in files that a later layer replaces or deletes");
    PB_AUTO_FREE char *pruned = cell_of(inspection, "pruned_for");
    if (*pruned)
        PB_ROW(facts, "Pruned for", pruned);
    pb_blocks_add(blocks, "facts", facts, "Summary", "");
    PB_AUTO_JSON json_t *layers = json_deep_copy(json_object_get(inspection, "layers"));
    PB_JSON_EACH (layer, layers)
        pb_number_add(layer, "number", (json_int_t)layer_index + 1);
    pb_sort_by_size(layers, "bytes");
    add_list(blocks, "Layers", layers, rows, true,
             PB_ARGV("layer=number", "to pull=bytes:size", "unpacked=unpacked:size",
                     "shadowed=shadowed:size", "made by=made_by"));
    add_list(blocks, "Packages", json_object_get(inspection, "packages"), rows, true,
             PB_ARGV("unpacked=bytes:size", "kind=kind", "package=name", "version=version"));
    add_list(blocks, "Files of no package", json_object_get(inspection, "other_files"), rows, true,
             PB_ARGV("unpacked=bytes:size", "folder=path"));
    add_list(blocks, "Device code", json_object_get(inspection, "device_code"), SIZE_MAX, true,
             PB_ARGV("unpacked=bytes:size", "arch=arch"));
    add_list(blocks, "What pruning would drop", json_object_get(inspection, "pruning"), rows, true,
             PB_ARGV("unpacked=bytes:size", "if pruned for=arch"));
    add_list(blocks, "Duplicates", json_object_get(inspection, "duplicates"), rows, false,
             PB_ARGV("wasted=bytes:size", "copies=paths"));
    add_list(blocks, "Shadowed files", json_object_get(inspection, "shadowed"), rows, false,
             PB_ARGV("wasted=bytes:size", "layer=layer", "later=fate", "file=path"));
    return blocks;
}

static void add_growth(json_t *facts, const char *label, const json_t *difference, const char *key)
{
    PB_AUTO_FREE char *text = pb_format(
        "%s, then %s", pb_human_size(pb_number(json_object_get(difference, "from"), key)).text,
        pb_human_size(pb_number(json_object_get(difference, "to"), key)).text);
    PB_ROW(facts, label, text);
}

json_t *pb_difference_blocks(const json_t *difference, size_t rows)
{
    json_t *blocks = json_array(), *facts = json_array();
    const json_t *added = json_object_get(difference, "added_layers"),
                 *files = json_object_get(difference, "files");
    json_int_t news = 0;
    PB_JSON_EACH (layer, added)
        news += pb_number(layer, "bytes");
    PB_ROW(facts, "From", pb_json_text(json_object_get(difference, "from"), "digest"));
    PB_ROW(facts, "To", pb_json_text(json_object_get(difference, "to"), "digest"));
    add_growth(facts, "To pull", difference, "bytes");
    add_growth(facts, "Unpacked", difference, "unpacked");
    add_size(facts, "New layers", news, " for a node that has the first image");
    PB_AUTO_FREE char *count = pb_format("%zu", json_array_size(files));
    PB_ROW(facts, "Changed files", count);
    pb_blocks_add(blocks, "facts", facts, "Summary", "");
    add_list(blocks, "Pins", json_object_get(difference, "pins"), SIZE_MAX, false,
             PB_ARGV("pin=name", "from=from", "to=to"));
    add_list(blocks, "Settings", json_object_get(difference, "settings"), SIZE_MAX, false,
             PB_ARGV("setting=name", "from=from", "to=to"));
    add_list(blocks, "Packages", json_object_get(difference, "packages"), SIZE_MAX, false,
             PB_ARGV("kind=kind", "package=name", "from=from", "to=to", "size=bytes:change"));
    add_list(blocks, "New layers", added, rows, true,
             PB_ARGV("to pull=bytes:size", "made by=made_by"));
    add_list(blocks, "Layers that are gone", json_object_get(difference, "removed_layers"), rows,
             true, PB_ARGV("to pull=bytes:size", "made by=made_by"));
    add_list(blocks, "Files", files, rows, false,
             PB_ARGV("size=bytes:change", "change=change", "package=package", "file=path"));
    return blocks;
}
