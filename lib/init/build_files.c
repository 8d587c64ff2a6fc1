#include "init/build_files.h"

#include "core/file.h"
#include "init/libraries.h"
#include "init/pattern.h"

#define NAME "([a-z][a-z0-9_.+-]*)"
/* What the compiler, the toolkit or Python's own packages provide. */
#define PROVIDED                                                                                   \
    "^(threads|python.*|py(bind11|thon3)|nanobind|numpy|cython|torch|cuda.*|hip|pkgconfig|git|"    \
    "perl|bison|flex|swig|m|dl|rt)$"

static void add_tools(pb_subproject *subproject, const char *text)
{
    static const char *const tools[][2] = {
        {"pkg[-_]?config|pkg_(check|search|prog|installdir)|\\<dependency *\\(", "pkg-config"},
        {"find_package *\\( *python|import *\\( *.python|AM_PATH_PYTHON", "python3-dev"},
        {"find_package *\\( *git\\>", "git"},
        {"find_package *\\( *perl\\>|pod2man", "perl"},
        {"find_package *\\( *swig\\>", "swig"},
        {"find_package *\\( *protobuf\\>", "protobuf-compiler"},
        {"^AM_(GNU_GETTEXT|ICONV)", "autopoint gettext"},
        {"^[ \t]*AX_[A-Z]", "autoconf-archive"},
        {"^IT_PROG_INTLTOOL", "intltool"},
        {"^[ \t]*GTK_DOC_CHECK", "gtk-doc-tools"},
        {"XORG_MACROS_VERSION", "xutils-dev"},
        {"\\<help2man\\>", "help2man"},
        {"_TEXINFOS|\\<makeinfo\\>|\\<(doc|info)/Makefile", "texinfo"}};
    for (size_t i = 0; i < PB_COUNT(tools); i++)
        if (pb_mentions(text, tools[i][0]))
            pb_add_words(&subproject->tools, tools[i][1]);
}

static void add_libraries(pb_project *project, pb_subproject *subproject, const char *text)
{
    static const struct {
        const char *call;
        size_t group;
        bool may_be_required;
    } calls[] = {{"find_package *\\( *" NAME "[^)]*REQUIRED", 1, true},
                 {"pkg_(check_modules|search_module) *\\( *[a-z0-9_]+ "
                  "+((REQUIRED|IMPORTED_TARGET|GLOBAL) +)+\"?" NAME,
                  4, true},
                 {"PKG_CHECK_MODULES *\\([^,]*,[[ \t]*" NAME, 1, true},
                 {"\\<dependency *\\( *'" NAME "'[^)]*\\)", 1, true},
                 {"AC_CHECK_LIB *\\(\\[?" NAME, 1},
                 {" -l" NAME, 1}};
    for (size_t i = 0; i < PB_COUNT(calls); i++) {
        PB_AUTO(pb_strings) names = pb_find_all(text, calls[i].call, calls[i].group);
        PB_EACH (name, names)
            if (!pb_add_library_by_name(subproject, *name) && calls[i].may_be_required &&
                !pb_mentions(*name, PROVIDED))
                pb_project_note(project, subproject,
                                "its build looks for %s; if it fails without that, add its package",
                                *name);
    }
    if (strstr(text, "-fopenmp"))
        pb_add_library_by_name(subproject, "openmp");
}

/* Tests and manuals need more tools than the product, and often download them. */
static void choose_cmake_options(pb_subproject *subproject, const char *text)
{
    PB_AUTO(pb_strings)
    options = pb_find_all(text, "^[ \t]*(cmake_dependent_)?option *\\([ \t\r\n]*([a-z0-9_]+)", 2);
    if (pb_mentions(text, "include *\\( *CTest"))
        pb_strings_add(&options, "BUILD_TESTING");
    /* CMake 4 refuses such a project without it, and older ones ignore it. */
    if (pb_mentions(text, "cmake_minimum_required *\\( *VERSION +(2|3\\.[0-4])(\\.[0-9]+)*[ )]"))
        pb_add_words(&subproject->options, "CMAKE_POLICY_VERSION_MINIMUM=3.5");
    PB_EACH (name, options) {
        if (pb_mentions(*name, "(^|_)(no|skip|disable|without|system)(_|$)"))
            continue;
        PB_AUTO_FREE char *on = pb_format("%s=ON", *name), *off = pb_format("%s=OFF", *name);
        if (pb_mentions(*name, "(^|_)(test(s|ing)?|examples?|benchmarks?|docs?|documentation)$"))
            pb_add_words(&subproject->options, off);
        else if (pb_mentions(*name, "(^|_)(cuda|hip|rocm)$"))
            pb_add_words(&subproject->gpu_options, on);
    }
}

static bool is_of_its_system(const pb_subproject *subproject, const char *name)
{
    if (subproject->python) {
        PB_AUTO(pb_strings) tools = pb_subproject_list(subproject, "tools");
        return pb_is_like(name, pb_strings_has(&tools, "make")
                                    ? "@(setup.py|CMakeLists.txt|*.cmake)"
                                    : "@(setup.py|meson.build)");
    }
    return pb_is_like(name, pb_subproject_is(subproject, "cmake")   ? "@(CMakeLists.txt|*.cmake)"
                            : pb_subproject_is(subproject, "meson") ? "meson.build"
                            : pb_subproject_is(subproject, "autotools")
                                ? "@(configure.*|Makefile.am)"
                                : "@(*akefile|*.mk)");
}

void pb_read_build_file(pb_project *project, pb_subproject *subproject, const char *path,
                        const char *text)
{
    if (!is_of_its_system(subproject, pb_path_name(path)))
        return;
    subproject->installs |=
        pb_mentions(text, "^([^#:=\t]* )?install( [^:=]*)?:|^[ \t]*install *\\(");
    subproject->links_cudart |= strstr(text, "cudart") != NULL;
    add_tools(subproject, text);
    add_libraries(project, subproject, text);
    if (pb_subproject_is(subproject, "cmake") && pb_equal(path, "CMakeLists.txt"))
        choose_cmake_options(subproject, text);
    if (pb_mentions(text, "^[^#]*(FetchContent_Declare|ExternalProject_Add|CPMAddPackage) *\\("))
        pb_project_note(project, subproject,
                        "%s may download sources; if it does, add them under source, or set "
                        "`network: true`",
                        path);
}

void pb_add_tools_of_system(pb_subproject *subproject, const char *dir)
{
    PB_AUTO_FREE char *configure = pb_path_join(dir, "configure");
    if (subproject->has_c || pb_subproject_is(subproject, "cmake"))
        pb_add_words(&subproject->tools, "g++ ccache");
    pb_add_words(&subproject->tools, subproject->python ? "python3-dev ninja-build"
                                     : pb_subproject_is(subproject, "cmake") ? "cmake ninja-build"
                                     : pb_subproject_is(subproject, "meson") ? "meson pkg-config"
                                                                             : "make");
    if (pb_subproject_is(subproject, "autotools") && !pb_file_exists(configure))
        pb_add_words(&subproject->tools, "autoconf automake libtool");
}
