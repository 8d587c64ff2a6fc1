/* Finds the files that are hooks, and puts them in the order in which they run. */
#include "hook/declaration.h"
#include "hook/script.h"

#include "core/progress.h"
#include "core/sysroot.h"
#include "core/tree.h"

#include <fnmatch.h>

static bool name_matches(const char *name, const char *pattern)
{
    return fnmatch(pattern, name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

/* As under Primus, a script needs no number. Any other file without one is a hook's data. */
static bool classify(const char *path, const char *name, pb_hook_kind *kind)
{
    *kind = name_matches(name, "*.sh")        ? PB_SHELL_HOOK
            : name_matches(name, "*.py")      ? PB_PYTHON_HOOK
            : name_matches(name, "*.y?(a)ml") ? PB_DECLARED_HOOK
                                              : PB_PROGRAM_HOOK;
    if (*name == '.' || pb_is_directory(path) ||
        (*kind >= PB_PROGRAM_HOOK && !strchr(PB_DIGITS, *name)) ||
        name_matches(name,
                     "*@(~|.bak|.orig|.old|.off|.disabled|.dpkg-*|.rpm*|.md|.txt|.patch|.json)"))
        return false;
    struct stat status;
    if (*kind != PB_PROGRAM_HOOK || stat(path, &status) < 0 || status.st_mode & 0111)
        return true;
    pb_say("%s: warning: it has a hook's number, but is not run; make it executable, or name it "
           ".sh, .py or .yaml",
           path);
    return false;
}

static void add_hook(pb_node *node, size_t first, pb_hook hook)
{
    for (size_t i = first; i < node->hooks.count; i++)
        if (pb_equal(node->hooks.items[i].name, hook.name)) {
            hook.replaces = node->hooks.items[i].path;
            node->hooks.items[i] = hook;
            return;
        }
    PB_PUSH(node->hooks, hook);
}

static int add_folder(pb_node *node, size_t first, const char *dir)
{
    PB_AUTO_CLOSE int fd = pb_file_open(dir, O_RDONLY | O_DIRECTORY);
    PB_TRY(fd);
    PB_AUTO(pb_strings) names = {0};
    PB_TRY(pb_directory_list(fd, dir, &names));
    PB_EACH (name, names) {
        const char *path =
            pb_node_text(node, "%s%s%s", dir, pb_ends_with(dir, "/") ? "" : "/", *name);
        pb_hook hook = {pb_path_name(path), path};
        if (classify(path, hook.name, &hook.kind))
            add_hook(node, first, hook);
    }
    return 0;
}

static int compare_hooks(const void *left, const void *right)
{
    const char *a = ((const pb_hook *)left)->name, *b = ((const pb_hook *)right)->name;
    size_t a_digits = strspn(a, PB_DIGITS), b_digits = strspn(b, PB_DIGITS);
    unsigned long a_number = a_digits ? strtoul(a, NULL, 10) : -1UL;
    unsigned long b_number = b_digits ? strtoul(b, NULL, 10) : -1UL;
    if (a_number != b_number)
        return a_number < b_number ? -1 : 1;
    return strcmp(a + a_digits, b + b_digits) ?: strcmp(a, b);
}

/* `below` is empty, or the target's folder. */
static int add_level(pb_node *node, const pb_strings *dirs, const char *below)
{
    size_t first = node->hooks.count;
    PB_EACH (top, *dirs) {
        PB_AUTO_FREE char *dir = pb_format("%s%s%s", *top, *below ? "/" : "", below);
        if (!*below || pb_is_directory(dir))
            PB_TRY(add_folder(node, first, dir));
    }
    if (node->hooks.count > first)
        qsort(node->hooks.items + first, node->hooks.count - first, sizeof(pb_hook), compare_hooks);
    return 0;
}

/* A launcher may name a target that needs no hooks, so this is no error. */
static void check_target(pb_node *node, const pb_strings *dirs, const char *target)
{
    pb_suggestion suggestion = {.word = target};
    PB_EACH (top, *dirs) {
        if (pb_is_directory(pb_node_text(node, "%s/%s", *top, target)))
            return;
        PB_AUTO(pb_strings) groups = pb_sys_list(*top, ".");
        PB_EACH (group, groups) {
            PB_AUTO(pb_strings) names = pb_sys_list(*top, "%s", *group);
            PB_EACH (name, names)
                if (pb_is_directory(pb_node_text(node, "%s/%s/%s", *top, *group, *name)))
                    pb_suggestion_offer(&suggestion, pb_node_text(node, "%s/%s", *group, *name));
        }
    }
    pb_node_warn(node, "--target %s adds no hooks, since no folder of hooks has that subfolder%s",
                 target,
                 suggestion.best ? pb_node_text(node, "; did you mean %s?", suggestion.best) : "");
}

/* 70-nccl-ub.yaml is also nccl-ub. */
static const char *short_name(pb_node *node, const char *name)
{
    name += strspn(name, PB_DIGITS "-_");
    const char *dot = strrchr(name, '.');
    return pb_node_text(node, "%.*s", (int)(dot ? (size_t)(dot - name) : strlen(name)), name);
}

static int skip_hook(pb_node *node, const char *name)
{
    pb_suggestion suggestion = {.word = name};
    bool found = false;
    PB_EACH (hook, node->hooks) {
        const char *brief = short_name(node, hook->name);
        pb_suggestion_offer(&suggestion, brief);
        if (pb_equal(name, hook->name) || pb_equal(name, brief))
            found = hook->skipped = true;
    }
    if (found)
        return 0;
    (void)pb_fail_usage("--skip %s names no hook; see primusbuild hook list", name);
    return suggestion.best ? pb_hint("did you mean %s?", suggestion.best) : -1;
}

static int read_hook(pb_node *node, pb_hook *hook)
{
    struct stat status;
    if (stat(hook->path, &status) < 0)
        return pb_fail_errno("cannot read %s", hook->path);
    hook->skipped = !status.st_size;
    if (hook->skipped)
        return 0;
    return hook->kind == PB_DECLARED_HOOK ? pb_declaration_read(node, hook)
                                          : pb_script_hook_read(node, hook);
}

int pb_catalog_read(pb_node *node)
{
    const pb_hook_options *options = node->options;
    PB_AUTO(pb_strings) dirs = {0};
    if (!options->no_defaults)
        pb_strings_addf(&dirs, "%s/hooks", options->data_dir);
    if (dirs.count && !pb_is_directory(dirs.items[0]))
        return pb_fail("the shipped hooks are not in %s; install them with the program, or pass "
                       "--no-default-hooks",
                       dirs.items[0]);
    PB_EACH (dir, options->dirs) {
        if (!pb_is_directory(*dir))
            return pb_fail_usage("--dir %s is no folder on %s", *dir, node->host);
        pb_strings_add(&dirs, *dir);
    }
    PB_TRY(add_level(node, &dirs, ""));
    if (options->target) {
        check_target(node, &dirs, options->target);
        PB_TRY(add_level(node, &dirs, options->target));
    }
    PB_EACH (name, options->skipped)
        PB_TRY(skip_hook(node, *name));
    /* All hooks are read first, so an error in the last is found before any has changed the
     * node. */
    PB_EACH (hook, node->hooks)
        if (!hook->skipped && read_hook(node, hook) < 0)
            return pb_context("on %s", pb_node_label(node)), pb_error_attribute(hook->name);
    return 0;
}
