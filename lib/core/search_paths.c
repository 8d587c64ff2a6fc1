#include "core/search_paths.h"

#include <glob.h>

pb_strings pb_prefix_search_paths(const char *prefix)
{
    static const char *const paths[][2] = {
        {"PATH", "{bin,sbin}"},
        {"LD_LIBRARY_PATH", "{lib,lib64,lib/*-linux-gnu}"},
        {"LIBRARY_PATH", "{lib,lib64,lib/*-linux-gnu}"},
        {"CPATH", "include"},
        {"PKG_CONFIG_PATH", "{lib,lib64,lib/*-linux-gnu,share}/pkgconfig"},
        {"PYTHONPATH", "{lib,lib64}/python*/{site,dist}-packages"},
        {"MANPATH", "share/man"},
    };
    pb_strings found = {0};
    pb_strings_add(&found, "CMAKE_PREFIX_PATH=");
    PB_AUTO(pb_buffer) literal = {0};
    for (const char *c = prefix; *c; c++)
        pb_buffer_printf(&literal, "%s%c", *c == '/' ? "" : "\\", *c);
    for (size_t i = 0; i < PB_COUNT(paths); i++) {
        PB_AUTO_FREE char *pattern = pb_format("%s/%s", literal.data, paths[i][1]);
        glob_t matches = {0};
        glob(pattern, GLOB_BRACE, NULL, &matches);
        for (size_t j = 0; j < matches.gl_pathc; j++)
            pb_strings_addf(&found, "%s=%s", paths[i][0], matches.gl_pathv[j] + strlen(prefix) + 1);
        globfree(&matches);
    }
    return found;
}

void pb_prefix_set_pip_env(pb_strings *env, const char *prefix)
{
    /* Debian's Python would put "local" after the prefix, and pip would remove the other copy. */
    pb_env_set(env, "DEB_PYTHON_INSTALL_LAYOUT", "deb");
    pb_env_set(env, "PIP_PREFIX", prefix);
    pb_env_set(env, "PIP_IGNORE_INSTALLED", "1");
}
