#include "gpu/verdict.h"

#include "core/path.h"
#include "core/progress.h"
#include "gpu/fit.h"
#include "gpu/vendor_library.h"

#include <fnmatch.h>

void pb_verdict_rules_release(pb_verdict_rules *rules)
{
    pb_strings_release(&rules->ignore);
}

/* A pattern may match the whole path, or what follows any of its slashes. */
static bool is_ignored(const pb_verdict_rules *rules, const char *path)
{
    PB_AUTO_FREE char *plain = pb_copy(path);
    for (char *mark = plain; (mark = strstr(mark, "!/"));)
        memmove(mark, mark + 1, strlen(mark));
    PB_EACH (pattern, rules->ignore)
        for (const char *rest = plain; *rest; rest++)
            if ((rest == plain || *rest == '/' || rest[-1] == '/') &&
                fnmatch(*pattern, rest, FNM_LEADING_DIR) == 0)
                return true;
    return false;
}

static pb_strings code_of(const json_t *file)
{
    pb_strings all = {0};
    PB_JSON_EACH (container, json_object_get(file, "containers"))
        PB_JSON_EACH (code, container)
            if (!pb_strings_has(&all, json_string_value(code)))
                pb_strings_add(&all, json_string_value(code));
    pb_strings_sort(&all);
    return all;
}

/* Takes a processor, with any suffix, out of `name`. */
static bool cut_out(char *name, const char *processor)
{
    char *start = strstr(name, processor);
    if (!start)
        return false;
    const char *rest = start + strlen(processor);
    rest += *rest == 'a' || *rest == 'f';
    memmove(start, rest, strlen(rest) + 1);
    return true;
}

/* Files of one processor each make a set with their siblings. A host's library does so only with
 * those whose paths differ in nothing but the processor, since libA and libB do not stand in for
 * each other. Returns the name of the file's set, or NULL. */
static char *set_of(const json_t *file)
{
    PB_AUTO(pb_strings) code = code_of(file);
    if (!code.count)
        return NULL;
    PB_AUTO_FREE char *processor = pb_code_processor(code.items[0]);
    PB_EACH (name, code) {
        PB_AUTO_FREE char *other = pb_code_processor(*name);
        if (!pb_equal(other, processor))
            return NULL;
    }
    const char *path = pb_json_text(file, "path"), *token = pb_after(processor, "gfx") ?: processor;
    PB_AUTO_FREE char *folder = pb_path_parent(path);
    PB_AUTO_FREE char *name = pb_copy(pb_path_name(path));
    bool host = json_object_get(file, "host");
    bool named = cut_out(name, token) || cut_out((char *)pb_path_name(folder), token);
    if (host && !named)
        return NULL;
    return pb_format("%s/%s %d", folder, host ? name : "", pb_code_vendor(code.items[0]));
}

typedef struct {
    size_t checked, served;
    pb_fit worst;
    bool lacks_ptx;
} tally;

static tally count_containers(const json_t *file, const pb_arch *arch, bool allow_ptx)
{
    tally count = {.worst = PB_FIT_EXACT};
    PB_JSON_EACH (container, json_object_get(file, "containers")) {
        pb_fit best = PB_FIT_NONE;
        bool of_vendor = false, has_ptx = false;
        PB_JSON_EACH (name, container) {
            const char *code = json_string_value(name);
            pb_fit fit = pb_code_fit(code, arch);
            best = PB_MAX(best, fit);
            of_vendor |= pb_code_vendor(code) == arch->vendor;
            has_ptx |= pb_code_is_ptx_for(code, arch);
        }
        if (!of_vendor)
            continue;
        count.checked++;
        count.served += best >= (allow_ptx ? PB_FIT_PTX : PB_FIT_COMPATIBLE);
        count.worst = PB_MIN(count.worst, best);
        count.lacks_ptx |= arch->ptx && !has_ptx;
    }
    return count;
}

/* Sets `cell` to the word for the table, or to NULL for a file of another vendor. */
static bool serves(const json_t *file, const pb_arch *arch, bool allow_ptx, const char **cell)
{
    static const char *const served[] = {"", "ptx", "compatible", "yes"};
    if (pb_equal(pb_json_text(file, "external"), arch->vendor == PB_VENDOR_AMD ? "amd" : "nvidia"))
        return *cell = "external", true;
    const char *path = pb_json_text(file, "path");
    tally count = count_containers(file, arch, allow_ptx || pb_vendor_library_relies_on_ptx(path));
    /* A request for PTX applies to the user's own code, and not to a vendor's library. */
    if (count.served && pb_is_vendor_library(path))
        return *cell = count.served < count.checked ? "stock" : served[count.worst], true;
    bool whole = count.checked && count.served == count.checked;
    *cell = !count.checked              ? NULL
            : whole && count.lacks_ptx  ? "no-ptx"
            : whole                     ? served[count.worst]
            : count.served              ? "partial"
            : count.worst == PB_FIT_PTX ? "ptx-only"
                                        : "no";
    return whole && !count.lacks_ptx;
}

/* Fills in each row's cell for the arch. Returns whether any file is of its vendor. */
static bool verify_arch(const json_t *files, const json_t *rows, const pb_arch *arch,
                        const char *label, bool allow_ptx)
{
    PB_AUTO_JSON json_t *served_sets = json_object();
    const char *cell;
    PB_JSON_EACH (file, files) {
        PB_AUTO_FREE char *set = set_of(file);
        if (set && serves(file, arch, allow_ptx, &cell))
            json_object_set_new(served_sets, set, json_true());
    }
    bool any = false;
    PB_JSON_EACH (file, files) {
        json_t *row = json_array_get(rows, file_index);
        bool served = serves(file, arch, allow_ptx, &cell);
        PB_AUTO_FREE char *set = served ? NULL : set_of(file);
        if (cell && set && json_object_get(served_sets, set))
            cell = "sibling";
        else if (cell && !served && !json_object_get(row, "ignored"))
            json_array_append_new(json_object_get(row, "missing"), json_string(label));
        pb_json_set_text(json_object_get(row, "arch"), label, cell);
        any |= cell != NULL;
    }
    return any;
}

static json_t *new_row(const json_t *file, const pb_verdict_rules *rules)
{
    PB_AUTO(pb_strings) code = code_of(file);
    const char *path = pb_json_text(file, "path");
    return json_pack("{s:s, s:o, s:O*, s:{}, s:[], s:O*, s:O*, s:O*}", "path", path, "code",
                     pb_json_from_strings(&code), "containers", json_object_get(file, "containers"),
                     "arch", "missing", "ignored", is_ignored(rules, path) ? json_true() : NULL,
                     "external", json_object_get(file, "external"), "damaged",
                     json_object_get(file, "damaged"));
}

json_t *pb_verdict_new(const json_t *files, const pb_verdict_rules *rules)
{
    PB_AUTO(pb_strings) labels = {0};
    pb_arch_list_spell(rules->arch, "all", &labels);
    json_t *rows = json_array(), *absent = json_array(), *unchecked = json_array();
    bool expects_code = rules->required;
    PB_JSON_EACH (file, files) {
        json_array_append_new(rows, new_row(file, rules));
        expects_code |= !json_object_get(json_array_get(rows, file_index), "ignored");
    }
    PB_EACH (arch, *rules->arch) {
        const char *label = labels.items[arch - rules->arch->items];
        if (arch->vendor == PB_VENDOR_INTEL)
            json_array_append_new(unchecked, json_string(label));
        else if (!verify_arch(files, rows, arch, label, rules->allow_ptx) && expects_code)
            json_array_append_new(absent, json_string(label));
    }
    if (rules->required && !labels.count && !json_array_size(files))
        json_array_append_new(absent, json_string("any GPU"));
    json_t *verdict = json_pack("{s:o, s:o, s:o, s:o}", "arch", pb_json_from_strings(&labels),
                                "files", rows, "absent", absent, "unchecked", unchecked);
    PB_AUTO(pb_strings) faults = {0};
    pb_verdict_faults(verdict, &faults);
    json_object_set_new(verdict, "ok", json_boolean(!faults.count));
    return verdict;
}

void pb_verdict_announce(const json_t *verdict, const char *step)
{
    PB_AUTO(pb_strings) names = {0};
    PB_JSON_EACH (name, json_object_get(verdict, "arch"))
        pb_strings_add(&names, json_string_value(name));
    PB_AUTO_FREE char *archs = pb_strings_join(&names, ", ");
    size_t files = json_array_size(json_object_get(verdict, "files"));
    pb_say("%s: verified the device code of %zu file%s for %s", step, files, files > 1 ? "s" : "",
           archs);
}
