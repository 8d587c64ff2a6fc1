/* Turns a verdict into messages and a table. */
#include "gpu/verdict.h"

static char *listed(const json_t *array)
{
    PB_AUTO(pb_strings) names = pb_json_to_strings(array);
    return pb_strings_join(&names, ", ");
}

static void describe_missing(const json_t *row, pb_strings *faults)
{
    PB_AUTO(pb_strings) none = {0};
    PB_AUTO(pb_strings) partial = {0};
    const char *path = pb_json_text(row, "path");
    bool only_ptx = false;
    PB_JSON_EACH (name, json_object_get(row, "missing")) {
        const char *arch = json_string_value(name);
        const char *cell = pb_json_text(json_object_get(row, "arch"), arch);
        if (pb_equal(cell, "no-ptx"))
            pb_strings_addf(faults, "%s lacks the PTX that %s asks for", path, arch);
        else
            pb_strings_add(pb_equal(cell, "partial") ? &partial : &none, arch);
        only_ptx |= pb_equal(cell, "ptx-only");
    }
    PB_AUTO_FREE char *code = listed(json_object_get(row, "code"));
    PB_AUTO_FREE char *lacking = pb_strings_join(&none, ", ");
    PB_AUTO_FREE char *partly = pb_strings_join(&partial, ", ");
    if (none.count)
        pb_strings_addf(faults, "%s has code for %s, but none for %s%s", path, code, lacking,
                        only_ptx ? " (PTX does not count unless it is allowed)" : "");
    if (partial.count)
        pb_strings_addf(faults, "%s has %s code for only some of its source files", path, partly);
}

void pb_verdict_faults(const json_t *verdict, pb_strings *faults)
{
    const json_t *rows = json_object_get(verdict, "files");
    PB_JSON_EACH (row, rows) {
        describe_missing(row, faults);
        if (json_object_get(row, "damaged") && !json_object_get(row, "ignored"))
            pb_strings_addf(faults, "%s cannot be read: %s", pb_json_text(row, "path"),
                            pb_json_text(row, "damaged"));
    }
    PB_AUTO_FREE char *absent = listed(json_object_get(verdict, "absent"));
    PB_AUTO_FREE char *code = listed(json_object_get(json_array_get(rows, 0), "code"));
    if (*absent && *code)
        pb_strings_addf(faults, "no file has code for %s; %s has code for %s", absent,
                        pb_json_text(json_array_get(rows, 0), "path"), code);
    else if (*absent)
        pb_strings_addf(faults, "no file has device code for %s", absent);
}

static pb_strings all_code(const json_t *rows)
{
    pb_strings all = {0};
    PB_JSON_EACH (row, rows)
        PB_JSON_EACH (code, json_object_get(row, "code"))
            if (!pb_strings_has(&all, json_string_value(code)))
                pb_strings_add(&all, json_string_value(code));
    pb_strings_sort_versions(&all);
    return all;
}

static const char *presence(const json_t *row, const char *code)
{
    const json_t *containers = json_object_get(row, "containers");
    size_t count = 0;
    PB_JSON_EACH (container, containers)
        PB_JSON_EACH (name, container)
            count += pb_equal(json_string_value(name), code);
    return !count ? NULL : count < json_array_size(containers) ? "partial" : "yes";
}

static char *remark(const json_t *row, bool has_arch_list)
{
    PB_AUTO(pb_strings) words = {0};
    if (has_arch_list)
        words = pb_json_to_strings(json_object_get(row, "code"));
    for (const char *const *flag = PB_ARGV("external", "damaged", "ignored"); *flag; flag++)
        if (json_object_get(row, *flag))
            pb_strings_addf(&words, "(%s)", *flag);
    return pb_strings_join(&words, " ");
}

json_t *pb_verdict_table(const json_t *verdict)
{
    const json_t *rows = json_object_get(verdict, "files"),
                 *arch = json_object_get(verdict, "arch");
    bool has_arch_list = json_array_size(arch);
    PB_AUTO(pb_strings) columns = has_arch_list ? pb_json_to_strings(arch) : all_code(rows);
    json_t *heading = pb_json_from_strings(&columns), *table = json_pack("[o]", heading);
    json_array_insert_new(heading, 0, json_string("file"));
    json_array_append_new(heading, json_string(has_arch_list ? "holds" : ""));
    PB_JSON_EACH (row, rows) {
        PB_AUTO(pb_strings) cells = {0};
        pb_strings_add(&cells, pb_json_text(row, "path"));
        PB_EACH (column, columns)
            pb_strings_add(&cells,
                           (has_arch_list ? pb_json_text(json_object_get(row, "arch"), *column)
                                          : presence(row, *column))
                               ?: "-");
        pb_strings_take(&cells, remark(row, has_arch_list));
        json_array_append_new(table, pb_json_from_strings(&cells));
    }
    return table;
}

int pb_verdict_fail(const pb_strings *faults)
{
    enum { SHOWN = 10 };
    (void)pb_fail("%s", faults->items[0]);
    for (size_t i = 1; i < PB_MIN(faults->count, SHOWN); i++)
        (void)pb_hint("%s", faults->items[i]);
    return faults->count > SHOWN
               ? pb_hint("and %zu more, which --report lists", faults->count - SHOWN)
               : -1;
}
