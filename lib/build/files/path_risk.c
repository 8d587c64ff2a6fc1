#include "build/files/path_risk.h"

#include "core/path.h"
#include "core/text.h"

#include <fnmatch.h>

static bool matches(const char *patterns, const char *path, int flags)
{
    PB_AUTO(pb_strings) list = pb_split(patterns, " ");
    PB_EACH (pattern, list)
        if (fnmatch(*pattern, path, flags) == 0)
            return true;
    return false;
}

pb_path_risk pb_path_risk_of(const char *path, bool is_folder)
{
    static const char special[] =
        "bin sbin lib lib32 lib64 usr/sbin usr/lib64 usr/local/man usr/local/cuda* opt/rocm* tmp "
        "run root home var/run var/lock var/tmp var/mail var/local var/spool";
    /* A file whose destination has one of these names is probably meant to go into that folder. */
    static const char folders[] = "*.d bin sbin lib include share local etc src";
    static const char plain[] = "*.* etc/*.* etc/*.d/* usr/bin/* usr/local/bin/* usr/local/etc/*.*";
    if (matches(special, path, FNM_LEADING_DIR) ||
        (!is_folder && (matches(folders, pb_path_name(path), 0) || !strpbrk(path, "/."))))
        return PB_PATH_SPECIAL;
    return !is_folder && matches(plain, path, FNM_PATHNAME) ? PB_PATH_PLAIN : PB_PATH_UNKNOWN;
}
