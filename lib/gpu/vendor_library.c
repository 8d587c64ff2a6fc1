#include "gpu/vendor_library.h"

#include "core/path.h"

#include <fnmatch.h>

static bool is_library(const char *path, const char *stems)
{
    /* auditwheel puts a hash into the name of a library that it bundles. */
    PB_AUTO_FREE char *pattern = pb_format("lib@(%s)?(-+([0-9a-f])).so*([.0-9])", stems);
    return fnmatch(pattern, pb_path_name(path), FNM_EXTMATCH) == 0;
}

bool pb_is_vendor_library(const char *path)
{
    return is_library(path, "cublas?(Lt)|cufft|cufile|curand|cusolver?(Mg)|cusparse?(Lt)|nccl|"
                            "cudnn_@(adv|cnn|ops)?(_infer|_train)|cudnn_engines_+([a-z_])|rccl");
}

bool pb_vendor_library_relies_on_ptx(const char *path)
{
    return is_library(path, "cufile");
}
