#include "build/packages/toolchain.h"

#include "build/packages/dpkg_status.h"
#include "sandbox/stack.h"
#include "source/pypi.h"

#include <fnmatch.h>

#define DPKG_INFO "var/lib/dpkg/info"

enum { LONGEST_LIST = 256 << 20 };

static bool is_of_a_compiler(const char *path)
{
    static const char programs[] =
        "?(*-)@(cc|c++|gcc|g++|cpp|cc1*|as|clang*|amdclang*|llvm*|lld|ld.lld|llc|nvcc|ptxas|cicc|"
        "cudafe++|fatbinary|nvlink|hipcc|hipconfig|icx|icpx|gfortran|zig)?(-+([0-9.]))?(.bin|.pl)";
    bool is_near_programs =
        strstr(path, "bin/") || strstr(path, "/libexec/") || strstr(path, "/gcc/");
    return pb_ends_with(path, ".bc") ||
           (is_near_programs && fnmatch(programs, pb_path_name(path), FNM_EXTMATCH) == 0);
}

/* This reads both dpkg's lists and pip's RECORD, whose other columns never look like a compiler. */
static bool lists_a_compiler(const pb_buffer *list)
{
    PB_AUTO(pb_strings) paths = pb_split(pb_buffer_text(list), "\n,");
    PB_EACH (path, paths)
        if (is_of_a_compiler(*path))
            return true;
    return false;
}

static int find_in_dpkg(const pb_strings *stack, json_t *packages)
{
    PB_AUTO(pb_strings) folders = pb_stack_folders(stack, DPKG_INFO);
    PB_AUTO(pb_strings) names = {0};
    PB_TRY(pb_stack_list(&folders, &names));
    PB_EACH (name, names) {
        if (!pb_ends_with(*name, ".list"))
            continue;
        PB_AUTO(pb_buffer) list = {0};
        PB_TRY(pb_stack_read(&folders, *name, &list));
        *(strchr(*name, ':') ?: strrchr(*name, '.')) = '\0';
        if (lists_a_compiler(&list))
            json_object_set_new(packages, *name, json_true());
    }
    return pb_dpkg_status_add_needs(stack, packages);
}

static int find_in_pip_lists(const pb_entry *entry, void *packages)
{
    if (!S_ISREG(entry->status.st_mode) || !pb_ends_with(entry->path, ".dist-info/RECORD")) {
        PB_AUTO_FREE char *parent = pb_path_parent(entry->path);
        return pb_ends_with(parent, "-packages") && !pb_ends_with(entry->name, ".dist-info")
                   ? PB_WALK_SKIP
                   : 0;
    }
    PB_AUTO(pb_buffer) list = {0};
    PB_TRY(pb_entry_read(entry, LONGEST_LIST, &list));
    PB_AUTO_FREE char *folder = pb_path_parent(entry->path);
    PB_AUTO_FREE char *project =
        pb_copy_n(pb_path_name(folder), strcspn(pb_path_name(folder), "-"));
    PB_AUTO_FREE char *name = pb_pypi_normal_name(project);
    if (lists_a_compiler(&list))
        json_object_set_new(packages, name, json_true());
    return 0;
}

int pb_toolchain_describe(const pb_steps *steps, const pb_strings *stack, pb_hasher *hasher)
{
    PB_AUTO_JSON json_t *of_apt = json_object();
    PB_AUTO_JSON json_t *of_pip = json_object();
    bool has_looked = false;
    PB_EACH (step, *steps) {
        const pb_package_step *packages = pb_package_step_of(*step);
        if (!packages)
            continue;
        bool is_apt = packages->manager == &pb_apt;
        if (is_apt && !has_looked)
            PB_TRY(find_in_dpkg(stack, of_apt));
        has_looked |= is_apt;
        PB_EACH (tree, (*step)->trees)
            PB_TRY(is_apt ? 0 : pb_tree_walk(*tree, find_in_pip_lists, NULL, of_pip));
        PB_JSON_EACH (package, packages->files.list) {
            const char *name = pb_json_text(package, "name");
            PB_AUTO_FREE char *input = pb_format("package %s", name);
            if (json_object_get(is_apt ? of_apt : of_pip, name))
                pb_hasher_printf(hasher, "%s %s", name, pb_json_text((*step)->inputs, input));
        }
    }
    return 0;
}
