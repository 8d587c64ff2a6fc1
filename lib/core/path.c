#include "core/path.h"

#include <libgen.h>

char *pb_path_join(const char *dir, const char *name)
{
    if (*name == '/' || !*dir || pb_equal(dir, "."))
        return pb_copy(name);
    return pb_format("%s%s%s", dir, pb_ends_with(dir, "/") || !*name ? "" : "/", name);
}

char *pb_path_parent(const char *path)
{
    PB_AUTO_FREE char *copy = pb_copy(path);
    return pb_copy(dirname(copy));
}

const char *pb_path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *pb_path_absolute(const char *path)
{
    PB_AUTO_FREE char *here = getcwd(NULL, 0);
    return pb_path_join(here ?: ".", path);
}

char *pb_path_partial(const char *path)
{
    const char *name = pb_path_name(path);
    return pb_format("%.*s.%s.partial", (int)(name - path), path, name);
}

char *pb_path_inside(const char *path)
{
    PB_AUTO(pb_strings) parts = pb_split(path, "/");
    PB_AUTO(pb_buffer) clean = {0};
    PB_EACH (part, parts) {
        if (pb_equal(*part, ".."))
            return NULL;
        if (!pb_equal(*part, "."))
            pb_buffer_printf(&clean, "%s%s", clean.size ? "/" : "", *part);
    }
    return pb_buffer_take(&clean);
}

char *pb_path_clean(const char *path)
{
    PB_AUTO(pb_strings) parts = pb_split(path, "/");
    PB_AUTO(pb_strings) kept = {0};
    PB_EACH (part, parts) {
        bool goes_up = pb_equal(*part, "..");
        if (goes_up && kept.count && !pb_equal(kept.items[kept.count - 1], "..")) {
            kept.count--;
            free(PB_STEAL(kept.items[kept.count]));
        } else if (goes_up ? *path != '/' : !pb_equal(*part, ".")) {
            pb_strings_add(&kept, *part);
        }
    }
    PB_AUTO_FREE char *joined = pb_strings_join(&kept, "/");
    return pb_format("%s%s", *path == '/' ? "/" : *joined ? "" : ".", joined);
}

char *pb_path_in_root(const char *path)
{
    PB_AUTO_FREE char *rooted = pb_format("/%s", path);
    PB_AUTO_FREE char *clean = pb_path_clean(rooted);
    return pb_copy(clean + 1);
}

bool pb_path_within(const char *path, const char *dir)
{
    const char *rest = pb_after(path, dir);
    return rest && (!*rest || *rest == '/' || !*dir);
}
