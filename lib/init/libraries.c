#include "init/libraries.h"

#include "core/path.h"
#include "init/pattern.h"

#include <ctype.h>

/* Both lists are patterns with | between them; the names are in lower case. */
static const struct {
    const char *package, *names, *headers;
    bool is_for_build; /* nothing of it is needed at run time */
} libraries[] = {
    {"libaio-dev", "?(lib)aio", "libaio.h"},
    {"libarchive-dev", "?(lib)archive", "archive.h"},
    {"libboost-dev", "boost", "boost/*", true},
    {"libbrotli-dev", "?(lib)brotli*", "brotli/*"},
    {"libbz2-dev", "bz2|bzip2", "bzlib.h"},
    {"libcairo2-dev", "cairo", "?(cairo/)cairo.h"},
    {"libcap-dev", "?(lib)cap", "sys/capability.h"},
    {"libcurl4-openssl-dev", "?(lib)curl", "curl/*"},
    {"libdbus-1-dev", "dbus-1", "dbus/*"},
    {"libdrm-dev", "?(lib)drm?(_amdgpu)", "xf86drm.h"},
    {"libeigen3-dev", "eigen3", "", true},
    {"libelf-dev", "?(lib)elf", "libelf.h|gelf.h"},
    {"libevent-dev", "?(lib)event?(_core)", "event2/*"},
    {"libexpat1-dev", "expat", "expat.h"},
    {"libfabric-dev", "?(lib)fabric", "rdma/fabric.h"},
    {"libffi-dev", "?(lib)ffi", "ffi.h"},
    {"libfftw3-dev", "fftw3?(f)", "fftw3.h"},
    {"libfmt-dev", "fmt", ""},
    {"libfreetype-dev", "freetype?(2)", "ft2build.h"},
    {"libfuse3-dev", "fuse3", ""},
    {"libgeos-dev", "geos?(_c)", "geos_c.h"},
    {"libgflags-dev", "gflags", "gflags/*"},
    {"libglib2.0-dev", "@(glib|gobject|gio)-2.0", "glib.h"},
    {"libgmp-dev", "gmp", "gmp?(xx).h"},
    {"libgomp1", "openmp|gomp", "omp.h"},
    {"libgoogle-glog-dev", "?(lib)glog", "glog/*"},
    {"libgsl-dev", "gsl", "gsl/gsl_*"},
    {"libgtest-dev", "gtest?(_main)", "", true},
    {"libhdf5-dev", "hdf5", "hdf5.h"},
    {"libhwloc-dev", "hwloc", "hwloc.h"},
    {"libibumad-dev", "?(lib)ibumad", "infiniband/umad.h"},
    {"libibverbs-dev", "?(lib)ibverbs", "infiniband/@(verbs|mlx5dv).h"},
    {"libjansson-dev", "jansson", "jansson.h"},
    {"libjpeg-dev", "?(lib)jpeg", "jpeglib.h"},
    {"libjson-c-dev", "json-c", "json-c/*"},
    {"liblz4-dev", "?(lib)lz4", "lz4?(frame).h"},
    {"liblzma-dev", "?(lib)lzma", "lzma.h"},
    {"libmnl-dev", "?(lib)mnl", "libmnl/*"},
    {"libmpfr-dev", "mpfr", "mpfr.h"},
    {"libncurses-dev", "?(n)curses?(w)|tinfo", "?(n)curses.h"},
    {"libnl-genl-3-dev", "libnl?(-genl)-3.0", ""},
    {"libnl-route-3-dev", "libnl-route-3.0", ""},
    {"libnuma-dev", "?(lib)numa", "numa?(if).h"},
    {"libonig-dev", "onig?(uruma)", "oniguruma.h"},
    {"libopenblas-dev", "?(open|c)blas|lapack", "cblas.h"},
    {"libopenmpi-dev", "?(o)mpi", "mpi.h"},
    {"libpci-dev", "?(lib)pci", "pci/pci.h"},
    {"libpcre2-dev", "?(lib)pcre2*", "pcre2.h"},
    {"libpng-dev", "?(lib)png", "png.h"},
    {"libpopt-dev", "popt", "popt.h"},
    {"libpq-dev", "?(lib)pq|postgresql", "libpq-fe.h"},
    {"libprotobuf-dev", "protobuf", ""},
    {"librdmacm-dev", "?(lib)rdmacm", "rdma/rdma_@(cma|verbs).h"},
    {"libreadline-dev", "readline", "readline/*"},
    {"libseccomp-dev", "?(lib)seccomp", "seccomp.h"},
    {"libsnappy-dev", "snappy", "snappy?(-c).h"},
    {"libsndfile1-dev", "sndfile", "sndfile.h"},
    {"libsodium-dev", "?(lib)sodium", "sodium.h"},
    {"libspdlog-dev", "spdlog", ""},
    {"libsqlite3-dev", "sqlite3", "sqlite3.h"},
    {"libssl-dev", "openssl|?(lib)@(ssl|crypto)", "openssl/*"},
    {"libsystemd-dev", "libsystemd", "systemd/*"},
    {"libtbb-dev", "tbb", "?(oneapi/)tbb/*"},
    {"libucx-dev", "ucx|ucp", "uc[pst]/*"},
    {"libudev-dev", "libudev", "libudev.h"},
    {"liburing-dev", "?(lib)uring", "liburing.h"},
    {"libuv1-dev", "?(lib)uv", "uv.h"},
    {"libxml2-dev", "?(lib)xml2|libxml-2.0", "libxml/*"},
    {"libxslt1-dev", "?(lib)xslt", "libxslt/*"},
    {"libyaml-cpp-dev", "yaml-cpp", "yaml-cpp/*"},
    {"libyaml-dev", "yaml?(-0.1)", "yaml.h"},
    {"libzmq3-dev", "?(lib)zmq|zeromq", "zmq.h"},
    {"libzstd-dev", "?(lib)zstd", "zstd.h"},
    {"nlohmann-json3-dev", "nlohmann_json", "", true},
    {"uuid-dev", "uuid", "uuid/uuid.h"},
    {"zlib1g-dev", "z|zlib", "zlib.h"},
};

static bool add_matching(pb_subproject *subproject, const char *text, bool is_header)
{
    for (size_t i = 0; i < PB_COUNT(libraries); i++) {
        PB_AUTO_FREE char *pattern =
            pb_format("@(%s)", is_header ? libraries[i].headers : libraries[i].names);
        if (!*text || !pb_is_like(text, pattern))
            continue;
        pb_add_words(libraries[i].is_for_build ? &subproject->tools : &subproject->libraries,
                     libraries[i].package);
        return true;
    }
    return false;
}

void pb_add_library_of_header(pb_project *project, pb_subproject *subproject, const char *header)
{
    /* PyTorch brings the libraries that it uses itself. */
    if (!add_matching(subproject, header, true) && !pb_subproject_flag(subproject, "uses_torch") &&
        pb_is_like(pb_path_name(header),
                   "@(@(cu|hip|roc)@(blas|dnn|fft|rand|solver|sparse)*|[nr]ccl|nvrtc|nvshmem).h"))
        pb_project_note(project, subproject,
                        "it includes %s; unless the base has that library, add it to packages",
                        header);
}

bool pb_add_library_by_name(pb_subproject *subproject, const char *name)
{
    PB_AUTO_FREE char *lower = pb_copy(name);
    for (char *c = lower; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return add_matching(subproject, lower, false);
}
