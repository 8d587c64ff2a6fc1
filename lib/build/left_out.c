#include "build/left_out.h"

#include "core/path.h"
#include "core/progress.h"

#include <fnmatch.h>

static const char *const left_out_files[] = {
    "etc/hosts",
    "etc/resolv.conf",
    "etc/machine-id",
    "var/lib/dbus/machine-id",
    "var/cache/apt/*",
    "var/cache/debconf/*-old",
    "var/cache/fontconfig/*",
    "var/cache/ldconfig/*",
    "var/cache/man/*",
    "var/lib/apt/lists/*",
    "var/lib/dpkg/*-old",
    "var/lib/dpkg/lock*",
    "var/lib/dpkg/triggers/Lock",
    "var/log/alternatives.log",
    "var/log/apt/*",
    "var/log/dpkg.log",
    "var/log/fontconfig.log",
};

/* A .pyc file that is not hash-based holds its source's time, which is about to change. */
static bool is_timed_bytecode(const pb_entry *entry)
{
    if (!S_ISREG(entry->status.st_mode) || fnmatch("*__pycache__/*.pyc", entry->path, 0) != 0)
        return false;
    PB_AUTO_CLOSE int fd = pb_entry_open(entry);
    uint32_t magic_and_flags[2];
    return read(fd, magic_and_flags, sizeof magic_and_flags) == sizeof magic_and_flags &&
           !(magic_and_flags[1] & 1);
}

static bool is_volatile(const pb_layer_rules *rules, const pb_entry *entry)
{
    mode_t mode = entry->status.st_mode;
    const char *path = entry->path;
    if (S_ISSOCK(mode) || S_ISBLK(mode) || is_timed_bytecode(entry))
        return true;
    if (!pb_after(path, "etc/") && !pb_after(path, "var/"))
        return false;
    for (size_t i = 0; i < PB_COUNT(left_out_files); i++)
        if (fnmatch(left_out_files[i], path, 0) == 0)
            return true;
    if (pb_equal(path, "etc/ld.so.cache"))
        return !rules->keep_linker_cache;
    /* A component's copies of these files would list the build packages. A package's ssh host keys
     * would differ in each build, and be known to everyone who has the image. */
    if (rules->component)
        return pb_equal(path, "var/lib/apt/extended_states") ||
               pb_after(path, "var/cache/debconf/");
    return pb_after(path, "etc/ssh/ssh_host_");
}

static pb_inclusion inclusion_in_cache(const pb_layer_rules *rules, const char *name)
{
    static const char of_tools[] =
        "@(pip|uv|pypoetry|pipenv|pdm|hatch|virtualenv|python-entrypoints|conda|rattler|pixi|"
        "ccache|sccache|clang|comgr|cython|bazel|bazelisk|go-build|zig|vcpkg|yarn|pnpm|node-gyp|"
        "fontconfig|matplotlib|mesa_shader_cache*|pre-commit)";
    PB_EACH (pattern, rules->keep_cache)
        if (fnmatch(pattern->text, name, FNM_PATHNAME | FNM_LEADING_DIR) == 0)
            return PB_SHIPS;
    PB_AUTO_FREE char *top = pb_copy_n(name, strcspn(name, "/"));
    return fnmatch(of_tools, top, FNM_EXTMATCH) == 0 ? PB_LEFT_OUT : PB_LEFT_OUT_WITH_WARNING;
}

pb_inclusion pb_inclusion_of(const pb_layer_rules *rules, const pb_entry *entry)
{
    if (rules->verbatim) /* tar cannot store a socket */
        return S_ISSOCK(entry->status.st_mode) ? PB_LEFT_OUT : PB_SHIPS;
    bool is_folder = S_ISDIR(entry->status.st_mode);
    const char *cached = pb_after(entry->path, PB_USER_CACHE "/");
    if (!is_folder && is_volatile(rules, entry))
        return PB_LEFT_OUT;
    if (cached)
        return inclusion_in_cache(rules, cached);
    return is_folder && pb_equal(entry->path, PB_USER_CACHE) ? PB_LEFT_OUT : PB_SHIPS;
}

void pb_warn_of_left_out(const char *step, const json_t *names)
{
    PB_JSON_EACH (name, names)
        pb_say("%s: warning: what it wrote to /" PB_USER_CACHE "/%s is not in the image\n"
               "  to ship it, give the component `keep_cache: [%s]`; to silence this, remove it "
               "before the step ends",
               step, json_string_value(name), json_string_value(name));
}
