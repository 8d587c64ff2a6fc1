#include "build/host_driver.h"

#include "core/path.h"
#include "core/progress.h"
#include "gpu/host.h"

bool pb_shadows_host_driver(const char *path)
{
    return pb_after(pb_path_name(path), "lib") && pb_is_driver_library(pb_path_name(path)) &&
           !strstr(path, "/stubs/") && !strstr(path, "/compat/");
}

void pb_warn_of_driver(const char *step, const char *path)
{
    pb_say("%s: warning: /%s belongs to a GPU driver, and fails on a node with another version; "
           "leave it out, since the container runtime brings the host's",
           step, path);
}
